// A way to the kernel that a blocking cell leaves open. The other side is nbtools/patches/control_channel.py.

export interface ControlledKernel {
  status: string;
  clientId: string;
  username: string;
  sendControlMessage?(message: object, expectReply: boolean, disposeOnDone: boolean): { dispose(): void };
}

/** Returns false in a front end that has no such channel. */
export function sendOnControlChannel(
  kernel: ControlledKernel | null | undefined,
  to: string,
  message: object,
  buffers: ArrayBuffer[] = [],
): boolean {
  if (!kernel?.sendControlMessage || kernel.status === "dead") return false;
  const header = {
    msg_id: crypto.getRandomValues(new Uint32Array(4)).join("-"),
    msg_type: "nbtools",
    session: kernel.clientId,
    username: kernel.username,
    date: new Date().toISOString(),
    version: "5.3",
  };
  const content = { ...message, to };
  const whole = { channel: "control", header, parent_header: {}, metadata: {}, content, buffers };
  kernel.sendControlMessage(whole, false, true).dispose();
  return true;
}
