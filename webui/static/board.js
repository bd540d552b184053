// One board's picture, large, with its rate.

import { Connection } from "./connection.js";
import { PictureView, find, rateFigure, vitals, write, writeList } from "./page.js";

const picture = new PictureView(find(".picture"));

function draw(state) {
  const { rate } = state;
  picture.tell(state.pictures[1]);
  write(find("#talk"), state.talk);
  write(find("#figure"), rate ? rateFigure(rate.value) : "");
  write(find("#unit"), rate ? `${rate.stale ? "STALE " : ""}${rate.unit === "fps" ? "frames per second" : "DPU jobs per second"}` : "");
  find(".rate").classList.toggle("stale", Boolean(rate?.stale));
  const origin = rate ? [`Rate: ${rate.source === "demo" ? "the demo's own figure" : rate.source}`] : [];
  write(find("#sentence"), [...origin, ...vitals(state), state.stages].filter(Boolean).join(" · "));
  writeList(find(".notes"), state.notes);
}

new Connection(draw, () => picture).watch([1]);
