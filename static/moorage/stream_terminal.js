import { FitAddon } from "../vendor/xterm/addon-fit.js";
import { Terminal } from "../vendor/xterm/xterm.js";
import { connect, explain } from "./stream.js";

// Kubernetes names a message's channel in its first byte, and a host's terminal does the same.
const [INPUT, OUTCOME, SIZE] = [0, 3, 4];
const MAX_BYTES = 32768;
const element = document.getElementById("terminal");

if (element) {
  const fontFamily = getComputedStyle(element).fontFamily;
  const terminal = new Terminal({ fontFamily, fontSize: 13, scrollback: 5000, theme: { background: "#0f2430", foreground: "#d5e1e7" } });
  const fit = new FitAddon();
  terminal.loadAddon(fit);
  terminal.open(element);
  terminal.attachCustomKeyEventHandler(({ key, shiftKey }) => !(key === "Tab" && shiftKey));

  const socket = connect(element, "Connected. The audit trail notes that you opened this.", (bytes) => {
    if (bytes[0] !== OUTCOME) return terminal.write(bytes.subarray(1));
    const outcome = JSON.parse(new TextDecoder().decode(bytes.subarray(1)) || "{}");
    if (outcome.status === "Failure" && outcome.reason !== "NonZeroExitCode") explain(`No shell could be started. ${outcome.message}`);
  });

  function send(channel, text) {
    const bytes = new TextEncoder().encode(text);
    for (let start = 0; start < bytes.length && socket.readyState === WebSocket.OPEN; start += MAX_BYTES) {
      socket.send(Uint8Array.of(channel, ...bytes.subarray(start, start + MAX_BYTES)));
    }
  }

  function resize() {
    fit.fit();
    send(SIZE, JSON.stringify({ Width: terminal.cols, Height: terminal.rows }));
  }

  terminal.onData((text) => send(INPUT, text));
  socket.addEventListener("open", () => (resize(), terminal.focus()));
  new ResizeObserver(resize).observe(element);
}
