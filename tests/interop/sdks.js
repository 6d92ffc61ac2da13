// Sends requests through the vendors' SDKs for test_sdks.py. It reads {url, client, call, body}, or
// {sign: request}, and prints the text that a stream gave, or the Authorization header.
// Every client gets the test's own URL and made-up credentials, so that it looks nothing else up.
const {OpenAI, AzureOpenAI, BedrockOpenAI} = require("openai");
const {Anthropic} = require("@anthropic-ai/sdk");
const {AnthropicBedrock, AnthropicBedrockMantle} = require("@anthropic-ai/bedrock-sdk");
const {AnthropicVertex} = require("@anthropic-ai/vertex-sdk");
const {GoogleGenAI} = require("@google/genai");
const {SignatureV4} = require("@smithy/signature-v4");
const {Sha256} = require("@aws-crypto/sha256-js");

const job = JSON.parse(require("fs").readFileSync(0, "utf8"));
const {url, key, aws, headers: defaultHeaders} = job;
const common = {apiKey: key, maxRetries: 0, defaultHeaders};
const signing = {maxRetries: 0, defaultHeaders, awsRegion: "eu-west-1", awsAccessKey: aws.accessKeyId,
                 awsSessionToken: aws.sessionToken};
// Without this, Google's library would look for credentials, at last on a metadata server.
const authClient = {getRequestHeaders: async () => new Headers({Authorization: `Bearer ${key}`})};

const clients = {
    "openai": () => new OpenAI({...common, baseURL: `${url}/v1`}),
    "azure": () => new AzureOpenAI({...common, endpoint: url, apiVersion: "2024-10-21"}),
    "azure-entra": () => new AzureOpenAI({maxRetries: 0, endpoint: url, apiVersion: "2024-10-21",
                                          azureADTokenProvider: async () => key}),
    "mantle-openai": () => new BedrockOpenAI({...common, baseURL: `${url}/openai/v1`}),
    "anthropic": () => new Anthropic({...common, baseURL: url}),
    "bedrock": () => new AnthropicBedrock({...signing, baseURL: url, awsSecretKey: aws.secretAccessKey}),
    "bedrock-key": () => new AnthropicBedrock({...common, baseURL: url}),
    "mantle": () => new AnthropicBedrockMantle({...signing, baseURL: `${url}/anthropic`,
                                                awsSecretAccessKey: aws.secretAccessKey}),
    "mantle-key": () => new AnthropicBedrockMantle({...common, baseURL: `${url}/anthropic`}),
    "vertex-claude": () => new AnthropicVertex({maxRetries: 0, defaultHeaders, baseURL: `${url}/v1`,
                                                projectId: "acme", region: "us-east5", authClient}),
    "gemini": () => new GoogleGenAI({apiKey: key, httpOptions: {baseUrl: url}}),
    "vertex": () => new GoogleGenAI({vertexai: true, project: "acme", location: "us-east5",
                                     googleAuthOptions: {authClient}, httpOptions: {baseUrl: url}}),
    "vertex-key": () => new GoogleGenAI({vertexai: true, apiKey: key, httpOptions: {baseUrl: url}}),
};

async function send() {
    const names = job.call.split(".");
    const method = names.pop();
    const resource = names.reduce((parent, name) => parent[name], clients[job.client]());
    let text = "";
    try {
        for await (const event of await resource[method](job.body))
            text += event.delta?.text ?? "";
    } catch (error) {
        if (error.status !== 400)
            throw error;
    }
    return text;
}

async function sign({service, date, ...request}) {
    const signer = new SignatureV4({service, region: "eu-west-1", credentials: aws, sha256: Sha256,
                                    applyChecksum: false});
    const signed = await signer.sign({method: "POST", ...request}, {signingDate: new Date(date)});
    return signed.headers.authorization;
}

(job.sign ? sign(job.sign) : send()).then(result => console.log(JSON.stringify(result)));
