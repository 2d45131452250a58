// Written by tollrun init, and removed by tollrun deinit. It passes shell commands to tollrun's hook.
import { spawn } from "node:child_process";
import { lstatSync } from "node:fs";
import { homedir } from "node:os";

const bin = "tollrun";
const adapter = "NAME";
const wait = "WAIT";
const timeout = 0;

// init leaves a link to tollrun here, for a harness that does not have it on its PATH.
const links = `${process.env.TOLLRUN_HOME || `${homedir()}/.local/state/tollrun`}/bin`;

// run resolves to the hook's reply, after passing each line of progress to show. Only with a signal may the hook wait.
function run(payload, { show, signal }) {
  return new Promise((resolve, reject) => {
    const hook = spawn(bin, ["hook", "--adapter", adapter, "--session", "--wait", wait], {
      env: { ...process.env, PATH: `${process.env.PATH}:${links}` },
      stdio: ["pipe", "pipe", "ignore"],
      killSignal: "SIGKILL",
      timeout: signal ? timeout : 10_000,
      signal,
    });
    let output = "";
    hook.stdout.setEncoding("utf8").on("data", (data) => {
      output += data;
      for (let line; (line = /^\{"progress":(".*")\}\n/.exec(output)); output = output.slice(line[0].length)) {
        show?.(JSON.parse(line[1]));
      }
    });
    hook.on("error", reject);
    hook.on("close", (code, killed) => (code === 0 ? resolve(output) : reject(new Error(`it ended with ${killed ?? code}`))));
    hook.stdin.on("error", () => {}); // its end says why it stopped reading
    hook.stdin.end(JSON.stringify(payload));
  }).then((output) => JSON.parse(output || "{}") ?? {});
}

// An exception would block the command, so a failure here becomes a warning.
function ask(payload, options = {}) {
  return run(payload, options).catch((error) => {
    if (options.signal?.aborted) return { deny: "tollrun: the turn was interrupted, so the command did not run." };
    const neverInstalled = error.code === "ENOENT" && bin === "tollrun" && !lstatSync(`${links}/tollrun`, { throwIfNoEntry: false });
    if (neverInstalled) return {};
    return { warning: `tollrun: the hook failed, so the command ran unchecked: ${error.message.trim()}. Run tollrun init again, or remove its script.` };
  });
}
