import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

const ROOT = resolve(import.meta.dirname, "../..");
const BINARY = process.env.TRACEBATON ?? join(ROOT, "target/debug/tracebaton");
const ANY_PORTS = ["--listen", "127.0.0.1:0", "--grpc-listen", "127.0.0.1:0"];

/** The real binary, on a free port and a scratch folder. */
export class Server {
  url = "";
  /** The demo's link, which signs its visitor in. */
  link = "";
  key?: string;
  readonly folder = mkdtempSync(join(tmpdir(), "tracebaton-ui-"));
  private process?: ChildProcess;

  demo() {
    return this.start(["demo"], /Open (http:\S+)\n/);
  }

  serve({ config = "", rules = "" } = {}) {
    const files = [
      "--config",
      this.write("config.toml", config),
      "--rules",
      this.write("rules.toml", rules),
    ];
    return this.start(
      ["serve", "--data", join(this.folder, "data"), ...files],
      /OTLP\/HTTP.* (http:\S+)\n/,
    );
  }

  /** Call this before `serve`. */
  createKey(role: string): string {
    return JSON.parse(
      this.run("keys", "create", "--role", role, "--data", join(this.folder, "data"), "--json"),
    ).key;
  }

  write(name: string, text: string) {
    writeFileSync(join(this.folder, name), text);
    return join(this.folder, name);
  }

  run(...args: string[]) {
    const env = {
      ...process.env,
      TRACEBATON_URL: this.url || undefined,
      TRACEBATON_API_KEY: this.key,
    };
    return execFileSync(BINARY, args, { env, encoding: "utf8", stdio: "pipe" });
  }

  /** Imports a capture, and gives the address of the page of its workflow. */
  async import(capture: string) {
    const known = new Set((await this.workflows()).map(({ id }) => id));
    this.run("import", join(ROOT, "fixtures/captures", capture));
    await this.seal();
    return `${this.url}/workflows/${(await this.workflows()).find(({ id }) => !known.has(id)).id}`;
  }

  async send(spans: object[]) {
    await this.request("/v1/traces", { resourceSpans: [{ scopeSpans: [{ spans }] }] });
  }

  async seal() {
    await this.request("/api/v1/maintain", {});
  }

  async workflows() {
    return (await this.request("/api/v1/workflows?limit=1000")).workflows;
  }

  async request(path: string, body?: object) {
    const response = await fetch(this.url + path, {
      method: body ? "POST" : "GET",
      headers: {
        "content-type": "application/json",
        ...(this.key && { authorization: `Bearer ${this.key}` }),
      },
      body: body && JSON.stringify(body),
    });
    if (!response.ok) throw new Error(`${path}: ${await response.text()}`);
    return response.json();
  }

  async stop() {
    if (this.process?.kill("SIGTERM")) await once(this.process, "exit");
    this.process = undefined;
    rmSync(this.folder, { recursive: true, force: true });
  }

  private start(args: string[], ready: RegExp) {
    const child = (this.process = spawn(BINARY, [...args, ...ANY_PORTS]));
    return new Promise<this>((started, failed) => {
      let output = "";
      const read = (chunk: Buffer) => {
        output += chunk;
        this.link ||= ready.exec(output)?.[1] ?? "";
        this.url = this.link && new URL(this.link).origin;
        if (this.url) started(this);
      };
      child.stdout.on("data", read);
      child.stderr.on("data", read);
      child.on("error", failed).on("exit", () => failed(new Error(output)));
    });
  }
}
