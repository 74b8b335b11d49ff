// Drive one turn with a client that was written for another server.
import { OpenCode } from "@opencode/client"

// The client expects Node 22, and Debian's is older.
Promise.withResolvers ??= () => {
  const settle = {}
  return Object.assign(settle, { promise: new Promise((resolve, reject) => Object.assign(settle, { resolve, reject })) })
}

const [baseUrl, password, directory] = process.argv.slice(2)
const client = OpenCode.make({ baseUrl, headers: { authorization: `Basic ${btoa(`opencode:${password}`)}` } })
const sessionID = (await client.session.create({ location: { directory }, title: "Outside" })).id
const seen = { text: "" }

for await (const { type, data } of client.event.subscribe()) {
  if (type === "server.connected") await client.session.prompt({ sessionID, text: "Make a file" })
  if (data.sessionID !== sessionID) continue
  if (type === "session.text.delta") seen.text += data.delta
  if (type === "permission.asked") {
    seen.asked = (await client.permission.list({ sessionID }))[0].action
    await client.permission.reply({ sessionID, requestID: data.id, decision: "once" })
  }
  if (type === "session.execution.succeeded" || type === "session.execution.failed") break
}
seen.messages = (await client.message.list({ sessionID })).data
console.log(JSON.stringify(seen))
