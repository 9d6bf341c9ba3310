// Uses a gateway through the official TypeScript SDK, and prints what it saw as JSON.
// Arguments: the SDK's major version, and the gateway as a URL or as a client's entry in JSON.
const [major, target] = process.argv.slice(2);

async function load() {
  if (major === "2") {
    return { ...(await import("@modelcontextprotocol/client")), ...(await import("@modelcontextprotocol/client/stdio")) };
  }
  const parts = ["client/index", "client/stdio", "client/streamableHttp", "types"];
  return Object.assign({}, ...(await Promise.all(parts.map((part) => import(`@modelcontextprotocol/sdk/${part}.js`)))));
}

const sdk = await load();
const options = { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode: "auto" } };
const client = new sdk.Client({ name: "check", version: "1" }, options);
client.setRequestHandler(major === "2" ? "elicitation/create" : sdk.ElicitRequestSchema, () => ({
  action: "accept",
  content: { name: "Tide Pool" },
}));
await client.connect(
  target.startsWith("http")
    ? new sdk.StreamableHTTPClientTransport(new URL(target))
    : new sdk.StdioClientTransport(JSON.parse(target)),
);

function call(name, given, more = {}) {
  const params = { name, arguments: given };
  return major === "2" ? client.callTool(params, more) : client.callTool(params, undefined, more);
}

const seen = { revision: client.getNegotiatedProtocolVersion?.() ?? "2025-11-25", folders: [], progress: 0 };
seen.tools = (await client.listTools()).tools.map((tool) => tool.name);
for (let turn = 0; turn < 6; turn++) {
  seen.folders.push((await call("folders", {})).content[0].text);
}
seen.image = (await call("get-tiny-image", {})).content.map((part) => part.type);
seen.asked = JSON.stringify(await call("trigger-elicitation-request", {}));
await call("trigger-long-running-operation", { duration: 1, steps: 4 }, { onprogress: () => seen.progress++ });
seen.prompts = (await client.listPrompts()).prompts.length;
seen.resource = (await client.readResource({ uri: "demo://resource/dynamic/text/1" })).contents[0].text;

await client.close();
console.log(JSON.stringify(seen));
