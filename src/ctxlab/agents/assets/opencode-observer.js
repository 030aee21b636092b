// Records what OpenCode's system prompt holds once the injector has run. It changes nothing.
import { createHash } from "node:crypto"
import { appendFileSync, existsSync, readFileSync } from "node:fs"

const { CTXLAB_BLOCK, CTXLAB_RECORDS } = process.env
const RECORDS = `${CTXLAB_RECORDS}/.observer.jsonl`
const digest = (text) => createHash("sha256").update(text).digest("hex")

// The sequence is counted from the file, so it goes on after a restart.
function record(event, details = {}) {
  if (!CTXLAB_RECORDS) return
  const before = existsSync(RECORDS) ? readFileSync(RECORDS, "utf8") : ""
  const torn = before && !before.endsWith("\n") ? "\n" : ""
  const sequence = (before + torn).split("\n").length
  appendFileSync(RECORDS, torn + JSON.stringify({ sequence, event, ...details }) + "\n")
}

function observe(session, texts) {
  const block = CTXLAB_BLOCK ? readFileSync(CTXLAB_BLOCK, "utf8") : ""
  const copies = block ? texts.filter((text) => text === block).length : 0
  record("seen", { session, copies, digests: texts.map(digest) })
}

export default {
  id: "ctxlab.observer",
  // OpenCode 1
  async server() {
    record("loaded")
    return {
      "experimental.chat.system.transform": async (input, output) =>
        observe(input.sessionID, output.system),
    }
  },
  // OpenCode 2
  async setup(context) {
    await context.session.hook("context", (event) =>
      observe(event.sessionID, event.system.map((part) => part.text)),
    )
    record("loaded")
  },
}
