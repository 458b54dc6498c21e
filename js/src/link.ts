// The way from a view to the kernel. The other side, which says why there are two, is nbtools/widgets/clicks.py.
import { sendOnControlChannel } from "./control_channel";
import type { Kernel, Model, ToKernel } from "./protocol";

const PAGE = Math.random().toString(36).slice(2);
let sent = 0;

/** Returns whether a copy went on the control channel, which a running cell does not block. */
export function sendToKernel(model: Model, kernel: Kernel | null | undefined, message: ToKernel): boolean {
  const numbered = { ...message, serial: [PAGE, ++sent], client: kernel?.clientId };
  const isSent = sendOnControlChannel(kernel, model.get("_view_id"), numbered);
  model.send(numbered);
  return isSent;
}
