// Uses the API through types that openapi-typescript generated. It prints the cluster as it last read it.
import createClient from "openapi-fetch";
import type { components, paths } from "./moorage.js";

declare const process: { env: Record<string, string> };

const client = createClient<paths>({
  baseUrl: process.env.MOORAGE_SERVER,
  headers: { Authorization: `Bearer ${process.env.MOORAGE_TOKEN}` },
});

function dataOf<T>({ data, error }: { data?: T; error?: components["schemas"]["Error"] }): T {
  if (data === undefined) throw new Error(error?.detail);
  return data;
}

const params = { path: { name: "typed" } };
const rkeConfig = { services: { kubelet: { config: { maxPods: 50 } } } };
dataOf(await client.POST("/api/v1/clusters/", { body: { metadata: params.path, spec: { rkeConfig } } }));

const read = dataOf(await client.GET("/api/v1/clusters/{name}/", { params }));
const body = { ...read, spec: { ...read.spec, description: "Written back" } };
dataOf(await client.PUT("/api/v1/clusters/{name}/", { params, body }));

const query = { watch: true, timeoutSeconds: 1 };
const lines = dataOf(await client.GET("/api/v1/clusters/", { params: { query }, parseAs: "text" }));
const event: components["schemas"]["ClusterWatchEvent"] = JSON.parse(lines.split("\n")[0]);
console.log(JSON.stringify(event.object));

// Each of these must be refused by the compiler, or the types would prove nothing.
// @ts-expect-error
const misspelt: components["schemas"]["CustomConfig"] = { address: "192.0.2.1", dockerSock: "" };
// @ts-expect-error
const mistyped: components["schemas"]["EndpointInput"] = { name: "connector", subnets: "10.0.0.0/16" };
