// An aedes broker on loopback: node aedes.mjs FOLDER PORT [RULE...]
// The rules add what hosted brokers' documentation says that they do.

import { createRequire } from "node:module";
import { createServer } from "node:net";

const [folder, port, ...rules] = process.argv.slice(2);
const { Aedes } = await import(createRequire(`${folder}/`).resolve("aedes"));

const refusals = {
  "short-topics": ({ topic }) => Buffer.byteLength(topic) > 256,
  "small-packets": ({ payload }) => payload.length > 128 * 1024,
  "tiny-packets": ({ payload }) => payload.length > 8 * 1024,
  "no-retain": ({ retain }) => retain,
  "no-red": ({ topic }) => topic.endsWith("/decisions/red"),
};

const broker = await Aedes.createBroker({
  // An error here closes the sender's connection.
  authorizePublish: (_, packet, done) =>
    done(rules.some((rule) => refusals[rule]?.(packet)) ? new Error("refused") : null),
  authorizeForward: (client, packet) => {
    const filters = Object.keys(client.subscriptions);
    const onlyAsParent = filters.includes(`${packet.topic}/#`) && !filters.includes(packet.topic);
    return rules.includes("no-parent") && onlyAsParent ? null : packet;
  },
});
createServer({ noDelay: true }, broker.handle).listen(Number(port), "127.0.0.1");
