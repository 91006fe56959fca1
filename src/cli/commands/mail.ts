import { connect } from "../../client/index.js";
import { usageError } from "../../command-line.js";
import { ChatError, codeOf } from "../../errors.js";
import { nodesOfRecipients, targetsOfRecipients } from "../../integrations/slurm/job-mail.js";
import { noticeOfSubject } from "../../integrations/slurm/subject.js";
import { defineCommand } from "../shared/command.js";
import { reportError, warn } from "../shared/output.js";
import { withDaemonTimeout } from "../shared/timeouts.js";

export default defineCommand({
  operands: "RECIPIENT...",
  details:
    "Set MailProg in slurm.conf to the program rdma-chat-mail, which runs this command. It puts the subject into words, and never reads stdin.",
  options: { subject: { short: "s", value: "SUBJECT", help: "Send this text." } },
  examples: [
    "rdma-chat mail -s 'Slurm Job_id=42 Name=train Ended' alice",
    "rdma-chat mail -s 'backup done' '#ops,bob'",
  ],
  async run({ operands, options: { subject }, daemon }) {
    if (!subject) throw usageError("There is no subject to send. Usage: rdma-chat-mail -s SUBJECT RECIPIENT");
    if (!/[^,\s]/.test(operands.join()))
      throw usageError("There is no recipient. Usage: rdma-chat-mail -s SUBJECT RECIPIENT");
    const client = await connect(daemon);
    const resolve = (to: string) =>
      withDaemonTimeout(client.call("resolve", { to })).then(
        (resolved) => resolved.to,
        (error: unknown) => {
          // Without an answer, the mail might go to somebody else who has the login's short name.
          if (error instanceof ChatError && error.exitStatus === 2) return null;
          // A token that is limited to some targets is refused any other.
          if (error instanceof ChatError && error.code === "forbidden" && !error.data.tokenRefused)
            return null;
          throw error;
        },
      );
    const nodes = await withDaemonTimeout(client.call("nodes", {})).then(
      (answer) => answer.nodes,
      // A send-only token may not list the nodes.
      (error) =>
        codeOf(error) === "forbidden" ? nodesOfRecipients(operands, resolve) : Promise.reject(error),
    );
    const { text, level } = noticeOfSubject(subject);
    let status = 0;
    for (const to of await targetsOfRecipients(operands, nodes, resolve)) {
      try {
        const { warning } = await withDaemonTimeout(client.send(to, text, { level }));
        if (warning) warn(warning);
      } catch (error) {
        status = reportError(error);
      }
    }
    return status;
  },
});
