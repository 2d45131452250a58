export default function (pi) {
  // Only a call's result reaches the model, so what was said before it waits here, by the call's id.
  const notes = new Map();
  const tell = async (name, ctx, fields, options) => {
    const reply = await ask({ hook_event_name: name, session_id: ctx.sessionManager.getSessionId(), cwd: ctx.cwd, ...fields }, options);
    if (reply.warning) ctx.ui.notify(reply.warning, "warning");
    return reply;
  };
  const call = (event) => ({ tool_name: "bash", tool_use_id: event.toolCallId, tool_input: event.input });

  pi.on("session_start", async (_, ctx) => {
    const { context } = await tell("SessionStart", ctx);
    if (context) pi.sendMessage({ customType: "tollrun", content: context, display: false }, { deliverAs: "nextTurn" });
  });
  pi.on("tool_call", async (event, ctx) => {
    if (event.toolName !== "bash") return;
    const show = (line) => ctx.ui.setStatus("tollrun", line);
    const reply = await tell("PreToolUse", ctx, call(event), { show, signal: ctx.signal ?? new AbortController().signal });
    show(undefined);
    if (reply.deny) return { block: true, reason: reply.deny };
    if (reply.context) notes.set(event.toolCallId, reply.context);
  });
  pi.on("tool_result", async (event, ctx) => {
    if (event.toolName !== "bash") return;
    const { context } = await tell("PostToolUse", ctx, { ...call(event), exit: event.structuredContent?.exit_code });
    const text = [notes.get(event.toolCallId), context].filter(Boolean).join("\n");
    notes.delete(event.toolCallId);
    if (text) return { content: [...event.content, { type: "text", text }], structuredContent: event.structuredContent };
  });
  pi.on("agent_before_settle", async (event, ctx) => {
    const { context } = await tell("Stop", ctx);
    if (context) return { entries: [...event.entries, { type: "custom_message", customType: "tollrun", content: context, display: true }], continue: true };
  });
  pi.on("session_shutdown", (_, ctx) => tell("SessionEnd", ctx));
}
