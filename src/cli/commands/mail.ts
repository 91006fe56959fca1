import { connect } from "../../client/index.js";
import { usageError } from "../../command-line.js";
import { levelOfSubject, splitRecipients, targetOfRecipient } from "../../integrations/slurm/job-mail.js";
import { defineCommand } from "../shared/command.js";
import { reportError } from "../shared/output.js";
import { withDaemonTimeout } from "../shared/timeouts.js";

export default defineCommand({
  operands: "RECIPIENT...",
  details:
    "Set MailProg in slurm.conf to the program rdma-chat-mail, which runs this command. It sends only the subject, and never reads stdin.",
  options: { subject: { short: "s", value: "SUBJECT", help: "Send this text." } },
  examples: [
    "rdma-chat mail -s 'Slurm Job_id=42 Name=train Ended' alice",
    "rdma-chat mail -s 'backup done' '#ops,bob'",
  ],
  async run({ operands, options: { subject }, socket }) {
    if (!subject) throw usageError("There is no subject to send. Usage: rdma-chat-mail -s SUBJECT RECIPIENT");
    const recipients = splitRecipients(operands);
    if (recipients.length === 0)
      throw usageError("There is no recipient. Usage: rdma-chat-mail -s SUBJECT RECIPIENT");
    const client = await connect({ socket });
    const { nodes } = await withDaemonTimeout(client.call("nodes", {}));
    let status = 0;
    for (const to of new Set(recipients.map((recipient) => targetOfRecipient(recipient, nodes)))) {
      await withDaemonTimeout(client.send(to, subject, { level: levelOfSubject(subject) })).catch((error) => {
        status = reportError(error);
      });
    }
    return status;
  },
});
