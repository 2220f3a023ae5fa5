// The page's controls. Names reach the page only as text.

const MOST_RANKED = 5;
const SMALLEST_TO_TAP = 0.6;
const NEGLIGIBLE = 1e-12;
const BUSY_MILLISECONDS = 25;
const byId = (id) => document.getElementById(id);
const [view, board] = [byId("view"), byId("board")];
const cards = variables.map((_, variable) => byId(`node-${variable}`));
const controls = cards.map((card) => [...card.querySelectorAll(".state")]);

let findings = new Map(), target = null, now = null, zoom = 1, adviceNumber = 0, arrangedWidth = null;

function percent(probability) {
  if (probability === 0 || probability === 1) return `${100 * probability}%`;
  if (probability < 0.01) return `${Number((100 * probability).toPrecision(2))}%`;
  if (probability > 0.999999) return ">99.9999%";
  return `${(100 * probability).toFixed(Math.max(1, -Math.floor(Math.log10(100 * (1 - probability)))))}%`;
}

function amount(utility) {
  const digits = Math.abs(utility) >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 4 };
  return (Number(utility.toFixed(10)) + 0).toLocaleString("en", digits);
}

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function row(tag, label, share, number) {
  const name = Object.assign(element("span", "label", label), { title: label });
  const fill = element("span", "fill");
  fill.style.width = `${100 * share}%`;
  return element(tag, "row", name, element("span", "bar", fill), element("span", "percent", number));
}

function describe([variable, code]) {
  const { name, states } = variables[variable];
  return code === SOFT ? `soft evidence on ${name}` : `${name} = ${states[code]}`;
}

function markOf(variable) {
  if (variables[variable].isForced) return "forced";
  if (!findings.has(variable)) return "";
  if (findings.get(variable) === SOFT) return "soft evidence";
  return plan.decisions.includes(variable) ? "chosen" : "observed";
}

function report(problem) {
  Object.assign(byId("problem"), { textContent: problem, hidden: !problem });
}

// Findings and beliefs

function observe(wanted) {
  const next = infer(wanted);
  if (!next) {
    const open = plan.decisions.some((decision) => !wanted.has(decision)) ? " while decisions follow their best policy" : "";
    report(`Impossible${open}: ${[...wanted].map(describe).join(", ")}. The beliefs shown are the last possible ones.`);
    return false;
  }
  report("");
  showBeliefs(next, now ?? next);
  [findings, now] = [wanted, next];
  showFindings();
  return true;
}

function toggle(variable, code) {
  const wanted = new Map(findings);
  if (wanted.get(variable) === code) wanted.delete(variable);
  else wanted.set(variable, code);
  if (observe(wanted)) choose(target);
}

function showBeliefs(next, before) {
  controls.forEach((own, variable) => own.forEach((control) => {
    const [probability, earlier] = [next, before].map(({ beliefs }) => beliefs[variable][control.value]);
    const [, bar, number] = control.children, [fill, tick] = bar.children, text = percent(probability);
    control.dataset.probability = probability;
    tick.toggleAttribute("hidden", Math.abs(probability - earlier) <= NEGLIGIBLE);
    if (!tick.hidden) {
      fill.style.width = `${100 * probability}%`;
      tick.style.left = `${100 * earlier}%`;
    }
    if (number.textContent !== text) number.firstChild.data = text;
    number.classList.toggle("long", text.length > 6);
  }));
  next.expectations.forEach((value, number) => (byId(`node-${firstUtility + number}`).lastChild.textContent = amount(value)));
  if (plan.utilities.length) {
    byId("utility").textContent = amount(sum(next.expectations));
    byId("utility").dataset.utility = sum(next.expectations);
  }
}

function showFindings() {
  cards.forEach((card, variable) => {
    if (card.dataset.mark !== markOf(variable)) card.dataset.mark = markOf(variable);
    for (const control of controls[variable]) {
      control.setAttribute("aria-pressed", findings.get(variable) === Number(control.value));
    }
  });
  byId("findings").replaceChildren(...[...findings].map((finding) =>
    Object.assign(element("button", "", describe(finding)), { title: "Clear", onclick: () => toggle(...finding) })));
  byId("clear").hidden = !findings.size;
  byId("hint").hidden = findings.size > 0;
}

// The target

function choose(variable) {
  target = variable;
  byId("target").value = target ?? "";
  cards.forEach((card, own) => {
    card.classList.toggle("target", own === target);
    card.firstElementChild.setAttribute("aria-pressed", own === target);
  });
  for (const edge of board.querySelectorAll(".edge")) {
    edge.classList.toggle("near", [edge.dataset.tail, edge.dataset.head].includes(String(target)));
  }
  byId("answer").replaceChildren(...(controls[target] ?? []).map(({ dataset, lastChild }) =>
    row("div", dataset.state, dataset.probability, lastChild.textContent)));
  writeAddress();
  advise();
}

function showRanking(id, entries, format) {
  const best = entries.filter(({ value }) => value > NEGLIGIBLE).sort((a, b) => b.value - a.value).slice(0, MOST_RANKED);
  byId(id).hidden = !best.length;
  byId(id).querySelector("ol").replaceChildren(...best.map(({ label, value }) =>
    row("li", label, value / best[0].value, format(value))));
}

// Advice takes a run for each finding and each state of the target, so on a large network it gives way to clicks.
async function advise() {
  const number = ++adviceNumber, weights = [], bits = variables.map(() => 0);
  const jobs = target === null ? [] : [
    ...[...findings].map((finding) => () =>
      weights.push({ label: describe(finding), value: weightOf(finding[0], target, findings, now) })),
    ...variables[target].states.map((_, code) => () =>
      informationFrom(code, target, findings, now).forEach((part, variable) => (bits[variable] += part))),
  ];
  let pause = performance.now() + BUSY_MILLISECONDS;
  for (const job of jobs) {
    if (performance.now() > pause) {
      byId("weightiest").hidden = byId("next-test").hidden = true;
      await new Promise((resume) => setTimeout(resume));
      if (number !== adviceNumber) return;
      pause = performance.now() + BUSY_MILLISECONDS;
    }
    job();
  }
  const tests = variables.map(({ name }, variable) => ({ label: name, value: bits[variable] }))
    .filter((_, variable) => variable !== target && !plan.decisions.includes(variable));
  showRanking("weightiest", weights, percent);
  showRanking("next-test", tests, (value) => `${value < 0.001 ? value.toExponential(0) : value.toFixed(3)} bit`);
}

// The address reads #Rain=yes&=Late. No name or state is blank, so a blank name stands for the target, and a blank
// state for soft evidence.

function writeAddress() {
  if (location.protocol === "about:") return; // a notebook's frame has no address
  const pairs = [...findings].map(([variable, code]) => [variables[variable].name, variables[variable].states[code] ?? ""]);
  history.replaceState(null, "", `#${new URLSearchParams([...pairs, ["", variables[target]?.name ?? ""]])}`);
}

function readAddress() {
  const numberOf = (name) => variables.findIndex((variable) => variable.name === name);
  const wanted = new Map(), unknown = [];
  let chosen = null;
  for (const [name, state] of new URLSearchParams(location.hash.slice(1))) {
    const variable = numberOf(name), { states = [], likelihoods } = variables[variable] ?? {};
    if (!name) chosen = numberOf(state) < 0 ? null : numberOf(state);
    else if (states.includes(state)) wanted.set(variable, states.indexOf(state));
    else if (likelihoods && !state) wanted.set(variable, SOFT);
    else unknown.push(`${name} = ${state}`);
  }
  if (unknown.length) report(`The address has findings that this network lacks: ${unknown.join(", ")}.`);
  else observe(wanted);
  choose(chosen);
}

// Zoom and search

function zoomTo(wanted, x = view.clientWidth / 2, y = view.clientHeight / 2) {
  const before = zoom, [left, top] = [view.scrollLeft + x, view.scrollTop + y];
  zoom = Math.min(3, Math.max(0.02, wanted));
  board.style.transform = `scale(${zoom})`;
  byId("sheet").style.cssText = `width: ${zoom * board.offsetWidth}px; height: ${zoom * board.offsetHeight}px`;
  view.scrollTo((left * zoom) / before - x, (top * zoom) / before - y);
}

function fit() {
  const margin = 2 * parseFloat(getComputedStyle(view).padding) + 2;
  zoomTo(Math.min(1.3, (view.offsetWidth - margin) / board.offsetWidth, (view.offsetHeight - margin) / board.offsetHeight));
}

function showAsList(isList) {
  document.body.classList.toggle("list", isList);
  byId("as-list").setAttribute("aria-pressed", isList);
  if (!isList) fit();
}

// A phone gets the list if the graph would be too small to tap. A notebook's frame gets its size late.
function arrange() {
  if (view.offsetWidth === arrangedWidth) return;
  arrangedWidth = view.offsetWidth;
  showAsList(false);
  if (zoom < SMALLEST_TO_TAP && matchMedia("(max-width: 720px)").matches) showAsList(true);
}

// Dims what does not match, and brings into view the best match: a whole name, else part of one, else a state.
function search() {
  const words = byId("search").value.trim().toLowerCase();
  const has = (text) => text.toLowerCase().includes(words);
  const ranks = variables.map(({ name, states }) => [name.toLowerCase() === words, has(name), states.some(has)].indexOf(true));
  cards.forEach((card, variable) => card.classList.toggle("dim", ranks[variable] < 0));
  const best = [0, 1, 2].map((rank) => ranks.indexOf(rank)).find((variable) => variable >= 0);
  if (!words || best === undefined) return null;
  if (zoom < 1) zoomTo(1);
  cards[best].scrollIntoView({ block: "center", inline: "center" });
  return best;
}

cards.forEach((card, variable) => {
  card.firstElementChild.onclick = () => choose(target === variable ? null : variable);
  for (const control of controls[variable]) control.onclick = () => toggle(variable, Number(control.value));
});
byId("target").onchange = (event) => choose(event.target.value ? Number(event.target.value) : null);
byId("clear").onclick = () => observe(new Map()) && choose(target);
byId("zoom-in").onclick = () => zoomTo(zoom * 1.25);
byId("zoom-out").onclick = () => zoomTo(zoom / 1.25);
byId("zoom-fit").onclick = fit;
byId("as-list").onclick = () => showAsList(!document.body.classList.contains("list"));
byId("search").oninput = search;
byId("search").onkeydown = (event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  controls[search()]?.[0].focus();
};
view.addEventListener("wheel", (event) => {
  if (!event.ctrlKey) return; // a trackpad's pinch comes with ctrlKey too
  event.preventDefault();
  const { left, top } = view.getBoundingClientRect();
  zoomTo(zoom * Math.exp(-event.deltaY / 300), event.clientX - left, event.clientY - top);
}, { passive: false });
view.onpointermove = (event) => {
  if (event.pointerType === "mouse" && event.buttons === 1) view.scrollBy(-event.movementX, -event.movementY);
};
document.onkeydown = (event) => {
  if (event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey) return;
  const press = (id) => () => byId(id).click();
  const keys = { "+": press("zoom-in"), "-": press("zoom-out"), 0: press("zoom-fit"), "/": () => byId("search").select() };
  if (!(event.key in keys)) return;
  event.preventDefault();
  keys[event.key]();
};
window.onhashchange = readAddress;
new ResizeObserver(arrange).observe(view);

observe(new Map(variables.flatMap(({ given, likelihoods }, variable) => {
  if (likelihoods) return [[variable, SOFT]];
  return given === null ? [] : [[variable, given]];
})));
if (location.hash.length > 1) readAddress();
else choose(plan.target);
arrange();
