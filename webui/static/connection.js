// The page's one WebSocket, which is opened again whenever it breaks or falls silent.

import { drawHeader, find, write } from "./page.js";

// Milliseconds. The server sends something every two seconds at least.
const SILENT_AFTER = 6000;
const RETRY_AFTER = 1000;
const FULL = 1013;

export class Connection {
  // `draw` takes each state. `pictureOf` returns the view for a board's number, if it has one.
  constructor(draw, pictureOf) {
    this.draw = draw;
    this.pictureOf = pictureOf;
    this.wanted = [];
    document.addEventListener("visibilitychange", () => this.sendWatch());
    this.open();
  }

  watch(boards) {
    if (String(this.wanted) === String(boards)) return;
    this.wanted = boards;
    this.sendWatch();
  }

  // A hidden page watches nothing, so that the boards stop grabbing.
  sendWatch() {
    this.send({ type: "watch", boards: document.hidden ? [] : this.wanted });
  }

  send(message, socket = this.socket) {
    if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(message));
  }

  open() {
    const socket = (this.socket = new WebSocket(`ws://${location.host}${location.pathname}socket`));
    socket.binaryType = "arraybuffer";
    socket.onopen = () => this.sendWatch();
    socket.onclose = (event) => this.lose(event.code);
    socket.onmessage = ({ data }) => {
      this.expectNews();
      if (typeof data === "string") this.takeState(JSON.parse(data));
      else this.takeFrame(data, socket);
    };
    this.expectNews();
  }

  expectNews() {
    clearTimeout(this.silence);
    this.silence = setTimeout(() => this.lose(), SILENT_AFTER);
  }

  takeState(state) {
    document.body.classList.add("online", "started");
    drawHeader(state);
    this.draw(state);
  }

  async takeFrame(data, socket) {
    const board = new Uint8Array(data)[0];
    try {
      const frame = await createImageBitmap(new Blob([data.slice(1)], { type: "image/jpeg" }));
      this.pictureOf(board)?.paint(frame);
      frame.close();
    } catch {
      this.pictureOf(board)?.fail();
    }
    this.send({ type: "got", board }, socket);
  }

  async lose(code) {
    clearTimeout(this.silence);
    this.socket.onclose = this.socket.onmessage = null;
    this.socket.close();
    document.body.classList.remove("online");
    setTimeout(() => this.open(), RETRY_AFTER);
    const notice = find("#notice");
    if (code === FULL) return write(notice, "Too many screens are watching. Waiting for a place…");
    if (!this.hasEnded) write(notice, "The connection is lost. Reconnecting…");
    this.hasEnded = (await fetch("page.js").catch(() => null))?.status === 404;
    if (this.hasEnded) write(notice, "This link has ended. dpudeck has a new one.");
  }
}
