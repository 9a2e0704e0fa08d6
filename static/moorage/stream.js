// The websocket of a log or a terminal. Binary messages come from the pod or the host; a text message says why it closes.
const state = document.getElementById("stream-state");
let cause = "";

export function explain(text) {
  cause ||= text;
}

export function connect(element, whileOpen, onBytes) {
  const socket = new WebSocket(new URL(element.dataset.socket, location.href.replace(/^http/, "ws")));
  socket.binaryType = "arraybuffer";
  socket.addEventListener("open", () => (state.textContent = whileOpen));
  socket.addEventListener("message", ({ data }) => (typeof data === "string" ? explain(data) : onBytes(new Uint8Array(data))));
  socket.addEventListener("close", () => {
    state.textContent = cause || "The connection was lost.";
    document.getElementById("reconnect").hidden = false;
  });
  return socket;
}
