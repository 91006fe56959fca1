import { defineCommand } from "../shared/command.js";
import { print } from "../shared/output.js";

// Each script passes the words typed so far to `rdma-chat __complete`. The first line of the answer says
// what to offer: files, commands, or the words on the following lines.
const scripts: Record<string, string> = {
  bash: `_rdma_chat() {
  local line=\${COMP_LINE:0:COMP_POINT} words answer
  read -ra words <<<"$line"
  [[ $line == *[[:space:]] ]] && words+=("")
  mapfile -t answer < <(command rdma-chat __complete "\${words[@]:1}" 2>/dev/null)
  COMPREPLY=()
  case \${answer[0]-} in
    files) compopt -o default 2>/dev/null ;;
    commands) mapfile -t COMPREPLY < <(compgen -c -- "$2") ;;
    words)
      # Readline replaces only what follows the last @, : or =.
      local word=\${words[-1]#[\\'\\"]} choice
      for choice in "\${answer[@]:1}"; do
        [[ $word == '\\#'* ]] && choice=\\\\$choice
        COMPREPLY+=("\${choice#"\${word%"$2"}"}")
      done
      ;;
  esac
}
complete -F _rdma_chat rdma-chat`,
  zsh: `#compdef rdma-chat
_rdma-chat() {
  local -a answer
  answer=("\${(@f)$(command rdma-chat __complete "\${(@)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)}")
  case $answer[1] in
    files) compset -P '--*='; _files ;;
    commands) _command_names -e ;;
    words) compadd -- "\${(@)answer[2,-1]}" ;;
  esac
}
if [[ $funcstack[1] == _rdma-chat ]]; then _rdma-chat "$@"; else compdef _rdma-chat rdma-chat; fi`,
  fish: `function __rdma_chat_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l answer (command rdma-chat __complete $words[2..] "$current" 2>/dev/null)
    switch "$answer[1]"
        case files
            __fish_complete_path "$current"
        case commands
            complete -C "$current"
        case words
            string join \\n -- $answer[2..]
    end
end
complete -c rdma-chat -f -a '(__rdma_chat_complete)'`,
};

export default defineCommand({
  operands: "bash|zsh|fish",
  details: "The script completes commands and options, and asks the daemon for rooms, people and nodes.",
  options: {},
  localOnly: "it uses no daemon",
  examples: [
    "source <(rdma-chat completion bash)",
    "source <(rdma-chat completion zsh)",
    "rdma-chat completion fish | source",
  ],
  async run({ operands: [shell = ""] }) {
    print(scripts[shell] ?? "");
  },
});
