// Answers one request of the kernel's about the open notebook. The other side is nbtools/widgets/document.py.
import { sendPastCell } from "./control_channel";
import { type DocumentCell, NotebookDocument, type Output } from "./notebook_document";
import type { WidgetManager } from "./protocol";

type Request = { id: string; cell: string | null } & ({ read: number } | { insert: string });

interface RequestModel {
  get(name: "_request"): Request;
  send(message: object): void;
  widget_manager: WidgetManager;
}

/** Characters from each end of a text. The kernel shortens it further. */
const KEPT = 2000;

function ends(text: string): string {
  return text.length > 2 * KEPT ? `${text.slice(0, KEPT)}\n…\n${text.slice(-KEPT)}` : text;
}

function gist({ output_type, text, data = {}, ename, evalue }: Output): string {
  if (output_type === "error") return `${ename}: ${evalue}`;
  const plain = [text ?? data["text/plain"] ?? ""].flat().join("").trimEnd();
  return Object.keys(data).some((kind) => kind.startsWith("image/")) ? `[An image] ${plain}` : plain;
}

function describe(cell: DocumentCell, index: number, own: number): object {
  return {
    number: index + 1,
    kind: cell.cell_type,
    source: ends(cell.source),
    execution_count: cell.execution_count ?? null,
    output: index === own ? "" : ends((cell.getOutputs?.() ?? []).map(gist).join("\n")),
    is_own: index === own,
  };
}

function answer(request: Request, notebook: NotebookDocument | undefined): object {
  if (!notebook) return {};
  if ("insert" in request) {
    notebook.insertCell(request.insert, request.cell, request.id);
    return { inserted: true };
  }
  const own = notebook.indexOf(request.cell);
  const last = notebook.cells.length - request.read;
  const first = Math.max(0, own < 0 ? last : Math.min(own - Math.floor(request.read / 2), last));
  const near = notebook.cells.slice(first, first + request.read);
  return { cells: near.map((cell, place) => describe(cell, first + place, own)) };
}

export default {
  initialize({ model }: { model: RequestModel }) {
    const request = model.get("_request");
    const reply = answer(request, NotebookDocument.of(model.widget_manager));
    // Either way may be closed: this one by a cell that blocks, and the other by a server.
    model.send(reply);
    sendPastCell(model.widget_manager.kernel, request.id, reply);
  },
};
