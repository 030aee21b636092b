// Adds one block to OpenCode's system prompt. Off unless CTXLAB_INJECT names the block's file.
import { createHash } from "node:crypto"
import { appendFileSync, readFileSync } from "node:fs"

const { CTXLAB_INJECT, CTXLAB_DIGEST, CTXLAB_RECORDS } = process.env
// How a block that ctxlab made ends, whatever instructions come before it.
const FRAME = /(^|\n\n)<context>\n[^]*\n<\/context>$/
const digest = (text) => createHash("sha256").update(text).digest("hex")

// The trace holds digests and counts, never the text.
function trace(event, details = {}) {
  if (!CTXLAB_RECORDS) return
  appendFileSync(`${CTXLAB_RECORDS}/.injector.jsonl`, JSON.stringify({ event, ...details }) + "\n")
}

function refuse(cause) {
  trace("refused", { cause })
  throw new Error(`ctxlab injector: ${cause}`)
}

// Every check comes before the one change, so the blocks are either all as they were or complete.
function inject(texts, append) {
  if (!CTXLAB_INJECT) return
  const block = readFileSync(CTXLAB_INJECT, "utf8")
  if (!FRAME.test(block)) refuse("the block is unmarked: it has no frame")
  if (digest(block) !== CTXLAB_DIGEST) refuse("the block does not match its digest")
  const details = { digest: CTXLAB_DIGEST, blocks: texts.length }
  const ours = texts.filter((text) => text === block || FRAME.test(text))
  if (ours.some((text) => text !== block)) refuse("a different block is already there")
  if (ours.length) return trace("unchanged", details)
  append(block)
  trace("injected", details)
}

export default {
  id: "ctxlab.injector",
  // OpenCode 1 keeps its own reference to the array: a new one would reach later hooks, not the wire.
  async server() {
    trace("loaded")
    return {
      "experimental.chat.system.transform": async (_, output) =>
        inject(output.system, (text) => output.system.push(text)),
    }
  },
  // OpenCode 2
  async setup(context) {
    await context.session.hook("context", (event) =>
      inject(
        event.system.map((part) => part.text),
        (text) => (event.system = [...event.system, { type: "text", text }]),
      ),
    )
    trace("loaded")
  },
}
