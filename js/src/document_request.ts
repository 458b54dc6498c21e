// Answers one request of the kernel's about the open notebook. The other side is nbtools/widgets/document.py.
import { type Change, makeChanges } from "./cell_changes";
import { sendOnControlChannel } from "./control_channel";
import { liveViews } from "./live_views";
import { type DocumentCell, NotebookDocument, type Output } from "./notebook_document";
import type { WidgetManager } from "./protocol";

/** `client` is the connection of the page in which the user works. `lacks` asks for the views that are not live. */
type Request = { id: string; client: string | null } & ({ changes: Change[] } | { lacks: string[] });

interface RequestModel {
  get(name: "_request"): Request;
  send(message: object): void;
  widget_manager: WidgetManager;
}

/** Characters from each end of a cell's output, and of a source that is too long to send whole. */
const KEPT = 300;
const MAX_SOURCE = 100_000;
/** Milliseconds for which a page leaves a request to the one in which the user works, which may be closed. */
const YIELDING = 1500;

function ends(text: string): string {
  return text.length > 2 * KEPT ? `${text.slice(0, KEPT)}\n…\n${text.slice(-KEPT)}` : text;
}

function gist({ output_type, text, data = {}, ename, evalue }: Output): string {
  if (output_type === "error") return `${ename}: ${evalue}`;
  const plain = [text ?? data["text/plain"] ?? ""].flat().join("").trimEnd();
  return Object.keys(data).some((kind) => kind.startsWith("image/")) ? `[An image] ${plain}` : plain;
}

function describe(cell: DocumentCell, notebook: NotebookDocument): object {
  const { source } = cell;
  const isWhole = source.length <= MAX_SOURCE;
  return {
    id: cell.id,
    kind: cell.cell_type,
    source: isWhole ? source : ends(source),
    execution_count: cell.execution_count ?? null,
    output: ends((cell.getOutputs?.() ?? []).map(gist).join("\n")),
    is_whole: isWhole,
    origin: notebook.originOf(cell),
  };
}

export default {
  initialize({ model }: { model: RequestModel }) {
    const request = model.get("_request");
    const { kernel } = model.widget_manager;
    const notebook = NotebookDocument.of(model.widget_manager);
    const send = (content: object) => {
      const reply = { ...content, client: kernel?.clientId };
      // Either way may be closed: this one by a cell that blocks, and the other by a server.
      model.send(reply);
      sendOnControlChannel(kernel, request.id, reply);
    };
    if ("lacks" in request) {
      const missing = request.lacks.filter((id) => !liveViews.has(id));
      if (missing.length) send({ missing });
      return;
    }
    const isFirst = !kernel || !request.client || request.client === kernel.clientId;
    const act = () => {
      if (notebook?.isOpen && notebook.isWriter(request.client)) {
        const results = makeChanges(request.changes, notebook);
        send({ results, cells: notebook.cells.map((cell) => describe(cell, notebook)) });
      } else if (!notebook && isFirst) {
        // Any other may be a console beside a notebook that is closed for now.
        send({});
      }
    };
    if (isFirst) act();
    const timer = isFirst ? undefined : setTimeout(act, YIELDING);
    return () => clearTimeout(timer);
  },
};
