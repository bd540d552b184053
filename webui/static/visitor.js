// The stand's page: one board's picture, and its demos as buttons. The link's #N chooses the board.

import { Connection } from "./connection.js";
import { PictureView, copyOf, fill, find, putInHeader, rateFigure, write } from "./page.js";

const PHASES = { playing: "Live", starting: "Starting…", idle: "Ready", away: "Back shortly" };
const HINT = find("#hint").textContent;
const picture = new PictureView(find(".picture"));
let state = null;
let scrolledTo = 0;
let board = Math.max(1, parseInt(location.hash.slice(1)) || 1);

putInHeader(find("#boards"));

const connection = new Connection(
  (next) => {
    if (next.refused > (state?.refused ?? 0)) askForPatience();
    state = next;
    draw();
  },
  (number) => (number === board ? picture : null),
);

function askForPatience() {
  write(find("#hint"), "One moment, please. Then choose again.");
  setTimeout(() => write(find("#hint"), HINT), 4000);
}

function select(number) {
  const count = state.boards.length;
  const before = board;
  board = ((number - 1 + count) % count) + 1;
  if (board !== before) picture.clear();
  history.replaceState(null, "", `#${board}`);
  draw();
}

const pick = (demo) => connection.send({ type: "pick", board, demo });

function button(template, press) {
  return (index) => Object.assign(copyOf(template), { onclick: () => press(index + 1) });
}

function draw() {
  board = Math.min(board, state.boards.length);
  const stage = state.boards[board - 1];
  connection.watch([board]);
  drawStage(stage);
  find("#boards").hidden = state.boards.length < 2;
  fill(find("#boards"), state.boards, button("#board", select), (element, each, index) => {
    write(find("b", element), each.name);
    write(find("span", element), each.caption?.title ?? PHASES[each.phase]);
    element.setAttribute("aria-pressed", index + 1 === board);
  });
  if (board !== scrolledTo) find("#boards").children[board - 1].scrollIntoView({ block: "nearest", inline: "center" });
  scrolledTo = board;
  document.body.classList.toggle("many", stage.demos.length > 6);
  fill(find("#demos"), stage.demos, button("#demo", pick), (element, demo, index) => {
    write(find("i", element), index < 9 ? String(index + 1) : "•");
    write(find("b", element), demo.title);
    write(find("span", element), demo.talk);
    element.setAttribute("aria-pressed", index === stage.place);
    element.disabled = stage.phase === "away";
  });
  find("#link").hidden = !state.link;
  write(find("#link span"), state.link.replace(/^https:\/\//, ""));
  if (state.code && find("#link img").src !== state.code) find("#link img").src = state.code;
}

function drawStage({ name, phase, caption, fps, sentence }) {
  const instead = {
    starting: ["waiting", caption ? `Starting ${caption.title}…` : "Starting…"],
    idle: ["waiting", "Choose a demo to start it."],
    away: ["waiting", `${name} will be back shortly.`],
  };
  picture.tell(instead[phase] ?? state.pictures[board]);
  write(find("#playing"), caption?.title ?? PHASES[phase]);
  write(find("#talk"), caption?.talk ?? "");
  write(find("#sentence"), sentence);
  write(find("#figure"), fps === null ? "" : rateFigure(fps));
  write(find("#unit"), fps === null ? "" : "frames per second");
}

// A television's remote control has only arrows and Enter.
function moveFocus(step) {
  const buttons = [...find("#demos").children];
  const focused = buttons.indexOf(document.activeElement);
  const from = focused < 0 ? state.boards[board - 1].place ?? -step : focused;
  buttons[(from + step + buttons.length) % buttons.length]?.focus();
}

document.addEventListener("keydown", (event) => {
  if (!state || event.repeat || event.ctrlKey || event.altKey || event.metaKey) return;
  const across = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const down = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  if (across) select(board + across);
  else if (down) moveFocus(down);
  else if (/^[1-9]$/.test(event.key)) find("#demos").children[event.key - 1]?.click();
  else return;
  event.preventDefault();
});
window.addEventListener("hashchange", () => state && select(Math.max(1, parseInt(location.hash.slice(1)) || 1)));
