// The wall: every board's picture, state and alarms. A tile that is pressed fills it.

import { Connection } from "./connection.js";
import { PictureView, copyOf, fill, find, putInHeader, rateFigure, vitals, write, writeList } from "./page.js";

// A tile's width over its height, at which its picture has the least margin.
const SHAPE = 1.05;
const wall = find("#wall");
const pictures = [];
let state = null;
let enlarged = null;

putInHeader(find("#summary"));

const connection = new Connection(
  (next) => {
    state = next;
    draw();
  },
  (number) => pictures[number - 1],
);

const isWell = (board) => board.state === "running" && !board.stale && !board.needs_person;

function enlarge(index) {
  enlarged = enlarged === index ? null : index;
  draw();
}

function newTile(index) {
  const tile = copyOf("#tile");
  pictures[index] = new PictureView(find(".picture", tile));
  tile.onclick = () => enlarge(index);
  tile.onkeydown = (event) => (event.key === "Enter" || event.key === " ") && tile.click();
  return tile;
}

function draw() {
  const boards = state.boards.map((each) => each.board);
  if (enlarged >= boards.length) enlarged = null;
  const shown = enlarged === null ? boards.map((_, index) => index + 1) : [enlarged + 1];
  connection.watch(shown);
  const calling = boards.filter((board) => board.needs_person);
  const playing = boards.filter(isWell);
  write(find("#summary"), `${playing.length} of ${boards.length} playing`);
  writeList(find("#alarms"), calling.map((board) => `${board.name} needs a person. ${board.needs_person}`));
  write(find("#warning"), state.warning);
  find("#warning").hidden = !state.warning;
  fill(wall, state.boards, newTile, drawTile);
  wall.style.setProperty("--columns", columns(shown.length));
  wall.classList.toggle("crowded", shown.length > 8);
}

function columns(count) {
  const size = (across) => Math.min(wall.clientWidth / across / SHAPE, wall.clientHeight / Math.ceil(count / across));
  let best = 1;
  for (let across = 2; across <= count; across++) if (size(across) > size(best)) best = across;
  return best;
}

function drawTile(tile, { board, title, words }, index) {
  tile.hidden = enlarged !== null && enlarged !== index;
  tile.classList.toggle("alarm", Boolean(board.needs_person));
  tile.classList.toggle("stale", board.stale);
  tile.classList.toggle("playing", isWell(board));
  pictures[index].tell(state.pictures[index + 1]);
  const rate = board.rate === null ? "" : `${rateFigure(board.rate)} ${board.unit === "fps" ? "FPS" : board.unit}`;
  const restarts = board.restarts ? [`${board.restarts} restart${board.restarts > 1 ? "s" : ""}`] : [];
  write(find(".name", tile), board.name);
  write(find(".state", tile), board.needs_person ? "needs a person" : words);
  write(find(".demo", tile), title);
  write(find(".figure", tile), rate && board.stale ? `STALE ${rate}` : rate);
  write(find(".vitals", tile), [...(board.stale ? [] : vitals(board)), ...restarts].join(" · "));
  writeList(find(".notes", tile), board.notes);
}

document.addEventListener("keydown", (event) => event.key === "Escape" && enlarged !== null && enlarge(enlarged));
