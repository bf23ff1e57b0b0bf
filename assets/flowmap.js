// Brings a flow map to life in the browser alone: pointing lights up routes, and Play steps through the layers.
// It reads layout.meta.flowmap, and changes only the styles of what Plotly drew, which takes no redraw.
const STEP_MILLISECONDS = 2400, NARROW_PIXELS = 520;
const scriptOf = (plot) => plot?.layout?.meta?.flowmap;

function showOnMap(plot, { bands, say, x } = {}) {
  const script = scriptOf(plot), axis = plot._fullLayout.xaxis;
  for (const trace of plot.querySelectorAll(".subplot.xy .scatterlayer .trace")) {
    trace.classList.toggle("lit", Boolean(bands?.includes(trace.__data__[0].trace.meta.band)));
  }
  const lanes = bands?.flatMap((band) => script.bands[band].lanes) ?? [];
  plot.querySelectorAll(".ytick").forEach((tick, lane) => tick.classList.toggle("lit", lanes.includes(lane)));
  plot.toggleAttribute("data-lighting", Boolean(bands?.length));
  const curtain = x === undefined ? "" : `inset(-20px calc(100% - ${x * axis._length}px) -20px 0) fill-box`;
  plot.querySelector(".subplot.xy .scatterlayer").style.clipPath = curtain;
  const line = plot.querySelector(".flow-bar span");
  line.textContent = new DOMParser().parseFromString(say ?? script.say, "text/html").body.textContent;
}

function routesOf(script, lane) {
  const numbers = [...script.bands.keys()], isRest = lane === script.lanes.length - 1;
  const own = numbers.filter((band) => script.bands[band].lanes[0] === lane);
  const bands = own.length || isRest ? own : numbers.filter((band) => script.bands[band].lanes.includes(lane));
  return { bands, say: script.lanes[lane].say, positions: script.lanes[lane].positions };
}

function pointedAt(plot, { clientX, clientY }) {
  const script = scriptOf(plot), { xaxis, yaxis, xaxis2, yaxis2 } = plot._fullLayout;
  const frame = plot.querySelector(".main-svg").getBoundingClientRect();
  const along = (axis, pixel) => axis.p2l(pixel - axis._offset);
  const [left, top] = [clientX - frame.left, clientY - frame.top];
  if (script.boxes.length) {
    const [x, y] = [along(xaxis2, left), along(yaxis2, top)];
    const box = script.boxes.find(([x0, y0, x1, y1]) => x0 <= x && x < x1 && y0 <= y && y < y1);
    if (box) return routesOf(script, box[4]);
  }
  const [x, y] = [along(xaxis, left), along(yaxis, top)];
  const lane = script.lanes.findIndex(({ bottom }) => y < bottom);
  if (y < 0 || lane < 0 || x > 1) return {};
  if (x < 0.04) return routesOf(script, lane);
  for (const fill of [...plot.querySelectorAll(".subplot.xy .js-fill")].reverse()) {
    const { meta, opacity } = fill.closest(".trace").__data__[0].trace, band = script.bands[meta.band];
    if (!opacity || !fill.isPointInFill(new DOMPoint(clientX, clientY).matrixTransform(fill.getScreenCTM().inverse()))) continue;
    const [turn] = band.turns.toSorted((one, other) => Math.abs(one.x - x) - Math.abs(other.x - x));
    return { bands: [meta.band], say: band.say, positions: script.lanes[band.lanes[0]].positions, cut: turn?.cut };
  }
  return {};
}

function playMap(plot, isPlaying) {
  const state = plot.flowmap, { steps } = scriptOf(plot);
  clearTimeout(state.timer);
  if (isPlaying && state.step >= steps.length) [isPlaying, state.step] = [false, 0], showOnMap(plot);
  state.isPlaying = isPlaying;
  plot.querySelector(".flow-bar button").textContent = isPlaying ? "❚❚ Pause" : "▶ Play";
  if (!isPlaying) return;
  showOnMap(plot, steps[state.step++]);
  state.timer = setTimeout(() => plot.isConnected && playMap(plot, true), STEP_MILLISECONDS);
}

function fitMap(plot) {
  const { narrow } = scriptOf(plot), isNarrow = plot.clientWidth < NARROW_PIXELS;
  if (isNarrow === (plot.layout.margin.r === narrow["margin.r"]) || !plot.clientWidth) return;
  const valueAt = (path) => path.split(/[.[\]]+/).reduce((within, name) => within?.[name], plot.layout) ?? null;
  if (isNarrow) plot.flowmap.wide = Object.fromEntries(Object.keys(narrow).map((path) => [path, valueAt(path)]));
  if (plot.flowmap.wide) window.Plotly.relayout(plot, structuredClone(isNarrow ? narrow : plot.flowmap.wide));
}

// Safe to call at any time, and again: a page may draw another figure into the same element.
function enlivenMap(plot) {
  const script = scriptOf(plot);
  if (!script || !plot._fullLayout?.xaxis || !plot.querySelector(".subplot.xy .scatterlayer")) return;
  const identity = JSON.stringify([script.say, script.bands]);
  if (plot.flowmap?.identity !== identity || !plot.querySelector(".flow-bar")) {
    clearTimeout(plot.flowmap?.timer);
    plot.querySelector(".flow-bar")?.remove();
    plot.flowmap = { identity, step: 0, wide: plot.flowmap?.wide };
    const bar = Object.assign(document.createElement("div"), { className: "flow-bar" });
    const button = Object.assign(document.createElement("button"), { hidden: !script.steps.length });
    button.onclick = () => playMap(plot, !plot.flowmap.isPlaying);
    bar.append(button, Object.assign(document.createElement("span"), { role: "status" }));
    bar.style.fontSize = `${plot.layout.font.size}px`;
    plot.append(bar);
    playMap(plot, false);
    showOnMap(plot);
  }
  fitMap(plot);
}

// A word of the coloured text lights up the map that shares a [data-flow-linked] or keyed container with it.
function onMapPointer(event) {
  const word = event.target.closest?.("[data-at]");
  const scope = word?.closest("[data-flow-linked], .st-key-linked") ?? event.target.closest?.(".js-plotly-plot");
  const plot = word ? scope?.querySelector(".js-plotly-plot:has(.flow-bar)") : scope;
  const isOnMap = plot?.flowmap && scriptOf(plot) && !event.target.closest(".flow-bar, .figure-tools");
  for (const other of document.querySelectorAll(".js-plotly-plot[data-pointed]")) {
    if (other === plot && isOnMap) continue;
    other.removeAttribute("data-pointed");
    if (!other.flowmap.isPlaying) showOnMap(other);
  }
  if (!isOnMap || plot.flowmap.isPlaying) return;
  const script = scriptOf(plot), position = Number(word?.dataset.at.split(",")[0]);
  const lane = script.lanes.findIndex(({ positions }) => positions.includes(position));
  const found = word ? routesOf(script, lane < 0 ? script.lanes.length - 1 : lane) : pointedAt(plot, event);
  if (word && lane < 0) found.say = `“${word.innerHTML}” has no band of its own. ${found.say}`;
  plot.setAttribute("data-pointed", "");
  showOnMap(plot, found);
  // A tap only lights up, since a finger cannot point first.
  if (event.type === "click" && !word && found.positions?.length && event.pointerType !== "touch") {
    const detail = { positions: found.positions, cut: found.cut };
    plot.dispatchEvent(new CustomEvent("flowmap-click", { detail, bubbles: true }));
  }
}

if (!window.flowmapListening) {
  window.flowmapListening = true;
  for (const name of ["pointermove", "click"]) document.addEventListener(name, onMapPointer, { capture: true, passive: true });
  let isDue = false;
  const look = () => {
    if (!isDue) requestAnimationFrame(() => ((isDue = false), document.querySelectorAll(".js-plotly-plot").forEach(enlivenMap)));
    isDue = true;
  };
  new MutationObserver(look).observe(document.documentElement, { childList: true, subtree: true, attributeFilter: ["width"] });
  look();
}
