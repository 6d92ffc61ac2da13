// Takes one batch through a vendor's SDK, from submission to deletion, for test_batch_sdks.py. It
// reads {api, url, key, path, token, id, body}, and prints the custom ids of the results.
const {OpenAI, toFile} = require("openai");
const {Anthropic} = require("@anthropic-ai/sdk");
const {GoogleGenAI} = require("@google/genai");

const {api, url, key: apiKey, path, token, id, body} = JSON.parse(require("fs").readFileSync(0, "utf8"));

async function openai() {
    const client = new OpenAI({apiKey, baseURL: `${url}/v1`, maxRetries: 0});
    const line = JSON.stringify({custom_id: id, method: "POST", url: path, body}) + "\n";
    const file = await client.files.create(
        {purpose: "batch", file: await toFile(Buffer.from(line), `openarmature-${token}.jsonl`)});
    await client.batches.create({input_file_id: file.id, endpoint: path, completion_window: "24h",
                                 metadata: {openarmature: token}});
    const [found] = (await client.batches.list({limit: 100})).data;
    const batch = await client.batches.retrieve(found.id);
    const results = await (await client.files.content(batch.output_file_id)).text();
    await client.files.content(batch.error_file_id);
    await client.batches.retrieve(found.id);
    for (const name of [batch.output_file_id, batch.error_file_id, file.id])
        await client.files.delete(name);
    return [JSON.parse(results).custom_id];
}

async function anthropic() {
    const {batches} = new Anthropic({apiKey, baseURL: url, maxRetries: 0}).messages;
    await batches.create({requests: [{custom_id: id, params: body}]});
    const [found] = (await batches.list({limit: 100})).data;
    const ids = [];
    for await (const result of await batches.results(found.id))
        ids.push(result.custom_id);
    await batches.delete(found.id);
    return ids;
}

async function gemini() {
    const {batches} = new GoogleGenAI({apiKey, httpOptions: {baseUrl: url}});
    await batches.create({model: "m", config: {displayName: `openarmature-${token}`}, src: [
        {contents: body.contents, config: body.generationConfig, metadata: {key: id}}]});
    const [found] = (await batches.list({config: {pageSize: 100}})).page;
    const batch = await batches.get({name: found.name});
    await batches.delete({name: found.name});
    return batch.dest.inlinedResponses.map(result => result.metadata.key);
}

({openai, "openai-responses": openai, anthropic, gemini})[api]()
    .then(ids => console.log(JSON.stringify(ids)));
