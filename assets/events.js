// Tells the server what Streamlit does not: clicks on words and figures, inside any container keyed "click-…".
// A click holds the `positions` of a word or patch, a marker's `name`, or a heatmap's `row` and `column`.
// One on a map's band also holds the connection to `cut`.
// Events are numbered and sent again with later ones, so that none is lost when a run is interrupted.
const MOST_EVENTS = 16;
const page = (window.flowcorePage ??= { events: [], pressed: new Set() });
const keyOf = (element, start = "") => element.closest(`[class*='st-key-${start}']`)?.className.match(/st-key-(\S+)/)[1];

// One action makes one step in the history. Streamlit would add another when a page then writes its own address.
if (!page.push) {
  page.push = history.pushState;
  history.pushState = (...entry) => {
    const isNew = page.hasActed || new URL(entry[2], location).pathname !== location.pathname;
    (isNew ? page.push : history.replaceState).apply(history, entry);
    page.hasActed = false;
  };
  for (const name of ["pointerdown", "keydown", "change", "drop"]) addEventListener(name, () => (page.hasActed = true), true);
}

// Those with a letter in the range, and not those that it only touches.
function selectedWords(answer, range) {
  return [...answer.querySelectorAll("[data-word]")].filter((word) => {
    const own = range.cloneRange();
    if (!word.contains(range.startContainer)) own.setStart(word, 0);
    if (!word.contains(range.endContainer)) own.setEnd(word, word.childNodes.length);
    return range.intersectsNode(word) && own.toString();
  });
}

export default function ({ setStateValue }) {
  const send = (key, detail) => {
    if (!key) return;
    page.events = [...page.events, { id: (page.events.at(-1)?.id ?? 0) + 1, key, ...detail }].slice(-MOST_EVENTS);
    setStateValue("events", page.events);
  };
  const onClick = ({ target }) => {
    const word = target.closest?.("[data-at]");
    if (word) send(keyOf(word, "click-"), { positions: word.dataset.at.split(",").map(Number) });
    // Streamlit leaves a page's widgets out of a move to another page, so a text typed just before could be lost.
    if (target.closest?.("a") && page.typedIn?.isConnected) send(keyOf(page.typedIn), { text: page.typedIn.value });
    if (!target.closest?.("textarea")) page.typedIn = null;
  };
  // A selection or a click in an answer gives a `span` of its characters. The wait lets a double click finish.
  const onRelease = ({ target }) => {
    clearTimeout(page.selecting);
    const began = page.pressedAnswer;
    if (!began) return;
    page.selecting = setTimeout(() => {
      const [selection, clicked] = [getSelection(), target.closest?.("[data-word]")];
      const words = selection.isCollapsed ? [clicked].filter(Boolean) : selectedWords(began, selection.getRangeAt(0));
      if (!words.length) return;
      const span = [words[0].dataset.word.split(",")[0], words.at(-1).dataset.word.split(",")[1]].map(Number);
      send(keyOf(began, "click-"), { span, is_click: selection.isCollapsed });
    }, 250);
  };
  const onPoint = (plot, [{ data, pointNumber, customdata }]) => {
    if (scriptOf(plot)) return;
    const [key, { rows, columns }] = [keyOf(plot, "click-"), data.meta ?? {}];
    if (rows) send(key, { row: rows[pointNumber[0]], column: columns[pointNumber[1]] });
    else if (typeof customdata === "string") send(key, { name: customdata });
    else if (customdata !== undefined) send(key, { positions: [customdata].flat() });
  };
  // Plotly drops its listeners when it redraws from scratch, so they are renewed as the pointer arrives.
  const onPointer = (event) => {
    const plot = event.target.closest?.(".js-plotly-plot");
    if (!plot?.on) return;
    addFigureTools(plot);
    if (plot.flowcoreListener) plot.removeListener("plotly_click", plot.flowcoreListener);
    plot.flowcoreListener = ({ points }) => onPoint(plot, points);
    plot.on("plotly_click", plot.flowcoreListener);
  };
  // A box is replaced when an example arrives. Whoever has begun typing in it meanwhile carries on in the new one.
  const keepTyping = () => {
    const { box, name, isEdited } = page.editing ?? {};
    const next = box && !box.isConnected && document.querySelector(`[class*='st-key-${name}'] textarea`);
    if (!next) return;
    next.focus();
    if (isEdited) next.select(), document.execCommand("insertText", false, box.value);
  };
  const onEditing = ({ type, target, key, ctrlKey, metaKey }) => {
    if (type === "popstate") page.editing = null;
    if (!target.matches?.("textarea")) return;
    if (type === "focusin") page.editing = { box: target, name: keyOf(target).replace(/\d+$/, "") };
    if (type === "input") page.typedIn = target;
    if (type === "focusout") setTimeout(() => target.isConnected && page.editing?.box === target && (page.editing = null));
    const isSent = key === "Enter" && (ctrlKey || metaKey);
    if (page.editing && (type === "input" || isSent)) page.editing.isEdited = !isSent;
  };
  // A presenter's clicker sends the Page keys, and a button has only one shortcut.
  const onPageKey = (event) => {
    const button = document.querySelector(`.st-key-steps .st-key-${{ PageDown: "next", PageUp: "back" }[event.key]} button`);
    if (button) event.preventDefault(), button.click();
  };
  const pressHidden = () => {
    for (const button of document.querySelectorAll(".st-key-downloads button:enabled, [class*='st-key-follow-'] a")) {
      const key = keyOf(button, button.matches("a") ? "follow-" : "");
      if (!page.pressed.has(key)) page.pressed.add(key), button.click();
    }
  };
  page.listening?.abort();
  const { signal } = (page.listening = new AbortController());
  document.addEventListener("click", onClick, { signal, capture: true });
  for (const name of ["focusin", "focusout", "input", "keydown", "popstate"]) addEventListener(name, onEditing, { signal, capture: true });
  document.addEventListener("pointerdown", ({ target }) => (page.pressedAnswer = target.closest?.(".flow-answer")), { signal, capture: true });
  document.addEventListener("pointerup", onRelease, { signal, capture: true });
  document.addEventListener("keydown", onPageKey, { signal });
  document.addEventListener("flowmap-click", ({ target, detail }) => send(keyOf(target, "click-"), detail), { signal });
  document.addEventListener("pointermove", onPointer, { signal, passive: true });
  document.addEventListener("pointerdown", onPointer, { signal, capture: true });
  page.watching ??= new MutationObserver(() => (pressHidden(), keepTyping(), showNewFocus()));
  page.watching.observe(document.body, { childList: true, subtree: true });
}
