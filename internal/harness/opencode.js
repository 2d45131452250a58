export const Tollrun = async ({ directory, client }) => {
  // The calls that have begun, by id. Only a call's result reaches the model, so notes made before it wait here.
  const open = new Map();
  // What was added to the errors of failed calls. OpenCode stores those without it, so every request needs it again.
  const addedToErrors = new Map();
  // The conversation of each call that is in the hook, by the controller that ends its wait.
  const waiting = new Map();
  const show = (message) => client?.tui?.showToast({ body: { message, variant: "info" } })?.catch?.(() => {});
  // finish reports a call's end, and returns the text to add to its result.
  const finish = async (input, exit) => {
    const notes = open.get(input.callID)?.notes ?? [];
    open.delete(input.callID);
    const reply = await ask({ directory, input, exit });
    return [...new Set([...notes, reply.warning, reply.context])].filter(Boolean).map((line) => `\n${line}`).join("");
  };
  await ask({ directory, started: true });
  return {
    event: async ({ event }) => {
      if (event.type !== "session.idle") return;
      for (const [controller, session] of waiting) if (session === event.properties?.sessionID) controller.abort();
    },
    // The daemon knows a call's processes by these.
    "shell.env": async (input, output) => {
      if (input.sessionID) output.env.TOLLRUN_CONVERSATION = input.sessionID;
      if (input.callID) output.env.TOLLRUN_CALL = input.callID;
    },
    "tool.execute.before": async (input, output) => {
      if (input.tool !== "bash") return;
      const controller = new AbortController();
      waiting.set(controller, input.sessionID);
      const reply = await ask({ directory, input, output }, { show, signal: controller.signal });
      waiting.delete(controller);
      if (reply.deny) throw new Error(reply.deny);
      // OpenCode keeps its own reference to args: assigning a new object would do nothing.
      Object.assign(output.args, reply.args);
      open.set(input.callID, { input: { ...input, args: output.args }, notes: [reply.warning, reply.context] });
    },
    "tool.execute.after": async (input, output) => {
      if (input.tool === "bash") output.output += await finish(input, output.metadata?.exit);
    },
    // A call whose shell is ended by a signal fails, and then the hook above does not run.
    "experimental.chat.messages.transform": async (_, { messages }) => {
      for (const { callID, state } of messages.flatMap((message) => message.parts)) {
        if (state?.status !== "error") continue;
        if (open.has(callID)) addedToErrors.set(callID, await finish(open.get(callID).input));
        const added = addedToErrors.get(callID);
        if (added && !state.error.endsWith(added)) state.error += added;
      }
    },
  };
};
