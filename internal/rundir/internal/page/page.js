// Adds the timeline and the list of specs. Text enters the page as text nodes only, never as markup.
"use strict";
(() => {
  const byId = (id) => document.getElementById(id);
  const { seconds, steps, specs } = JSON.parse(byId("data").textContent);
  const statuses = ["failed", "flaky", "not-run", "passed", "skipped"];
  const pageSize = 200;

  function el(tag, properties, ...children) {
    const node = Object.assign(document.createElement(tag), properties);
    node.append(...children.filter(Boolean));
    return node;
  }

  function duration(s) {
    if (s < 59.95) return s.toFixed(1) + "s";
    const whole = Math.round(s), hours = Math.floor(whole / 3600);
    return (hours ? hours + "h" : "") + (Math.floor(whole / 60) % 60) + "m" + (whole % 60) + "s";
  }

  function addCopyButton(rerun) {
    const code = rerun.firstChild;
    const button = el("button", {}, "Copy rerun command");
    button.onclick = async () => {
      getSelection().selectAllChildren(code);
      try {
        await navigator.clipboard.writeText(code.textContent);
        button.textContent = "Copied";
      } catch {
        button.textContent = "Selected"; // the clipboard is closed to pages without HTTPS
      }
    };
    rerun.append(button);
    return rerun;
  }

  // Timeline

  // rows spreads items over as few rows as keep them from hiding one another.
  function rows(items) {
    const slack = 0.01, all = [];
    for (const item of items.sort((a, b) => a.start - b.start)) {
      const row = all.find((r) => r.at(-1).start + r.at(-1).seconds <= item.start + slack);
      row ? row.push(item) : all.push([item]);
    }
    return all;
  }

  function drawTimeline() {
    const timed = (item) => item.start !== undefined && item.status !== "skipped";
    const total = [...steps, ...specs].filter(timed).reduce((end, i) => Math.max(end, i.start + i.seconds), seconds);
    if (!total) return;
    const percent = (s) => (100 * s) / total + "%";
    const card = byId("timeline").lastChild;

    function lane(name, marks) {
      const track = el("div", { className: "track" });
      marks.forEach((mark) => track.append(mark));
      card.append(el("div", { className: "lane" }, el("span", { title: name }, name), track));
    }

    function bar(item) {
      const isStep = item.index === undefined;
      const node = el("i", { className: item.status + (isStep ? " step" : ""), title: `${item.name} ${item.variant ?? ""}\n${item.status}, ${duration(item.seconds)}` });
      node.style.cssText = `left:${percent(item.start)};width:${percent(item.seconds)}`;
      if (item.seconds > total / 25) node.append(item.name.replace(/^(\[[^\]]*\]\s*)+(?=\S)/, ""));
      if (!isStep) node.dataset.spec = item.index;
      return node;
    }

    rows(steps.filter(timed)).forEach((row, i) => lane(i ? "" : "steps", row.map(bar)));
    const workers = new Map();
    for (const spec of specs.filter(timed)) (workers.get(spec.lane) ?? workers.set(spec.lane, []).get(spec.lane)).push(spec);
    for (const name of [...workers.keys()].sort((a, b) => a.localeCompare(b, "en", { numeric: true }))) lane(name, workers.get(name).map(bar));

    const gap = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200].find((g) => total / g <= 8) ?? total / 8;
    const ticks = [];
    for (let n = 0; n * gap < total * 0.95; n++) {
      ticks.push(el("small", {}, duration(n * gap).replace(".0s", "s").replace("m0s", "m")));
      ticks.at(-1).style.left = percent(n * gap);
    }
    lane("", ticks);
    card.onclick = (event) => event.target.dataset.spec && reveal(specs[event.target.dataset.spec]);
    byId("timeline").hidden = false;
  }

  // List of specs

  // The same as page.html shows for the first failures.
  function evidence({ pods, warnings, logs, files }) {
    const table = (className, title, rows) => [el("h4", {}, title), el("table", { className }, ...rows.map((cells) =>
      el("tr", {}, ...cells.slice(0, -2).map((cell) => el("td", {}, cell)), el("td", {}, el("b", {}, cells.at(-2))), el("th", {}, cells.at(-1)))))];
    return [
      pods && table("pods", "Pods that were not ready", pods.map((p) => [p.pod, p.reason, p.message])),
      warnings && table("warnings", "Warning events", warnings.map((w) => [w.time, w.object, w.reason, w.message + (w.count > 1 ? ` (${w.count} times)` : "")])),
      logs?.map((l) => el("details", { className: "log" }, el("summary", {}, `Log of ${l.pod}, container ${l.container}`), el("pre", {}, l.text))),
      files && [el("h4", {}, "Files written meanwhile"), el("p", { className: "facts files" }, ...files.map((f) => el("a", { href: f.url }, f.name)))],
    ].flat();
  }

  function explain(spec) {
    return el("div", {},
      el("p", { className: "facts" },
        spec.finding && el("b", {}, spec.finding),
        spec.seed && el("span", {}, "seed " + spec.seed),
        spec.location && el("code", {}, spec.location),
        spec.start !== undefined && el("span", {}, spec.lane),
        spec.labels && el("span", {}, spec.labels.join(", ")),
        spec.log && el("a", { href: spec.log }, "full log")),
      spec.message && el("pre", {}, spec.message),
      spec.output && el("details", {}, el("summary", {}, "Last output"), el("pre", {}, spec.output)),
      ...evidence(spec),
      spec.rerun && addCopyButton(el("div", { className: "rerun" }, el("code", {}, spec.rerun))));
  }

  function row(spec) {
    const node = el("details", { className: spec.status },
      el("summary", {},
        el("span", { className: "badge" }, spec.status),
        el("span", {}, spec.name, spec.variant && " ", spec.variant && el("span", { className: "tag" }, spec.variant), spec.rate && el("b", {}, " · " + spec.rate)),
        el("span", { className: "facts" }, [spec.place, spec.owner].filter(Boolean).join(" · ")),
        el("span", { className: "figure" }, spec.status === "not-run" ? "" : duration(spec.seconds))));
    node.addEventListener("toggle", () => node.append(explain(spec)), { once: true });
    return node;
  }

  const field = (name) => (s) => (s[name] ? [s[name]] : []);
  const facets = { status: field("status"), variant: field("variant"), step: field("step"), package: field("package"), owner: field("owner"), label: (s) => s.labels ?? [] };
  const orders = {
    worst: (a, b) => statuses.indexOf(a.status) - statuses.indexOf(b.status),
    slowest: (a, b) => b.seconds - a.seconds,
    name: (a, b) => (a.name > b.name) - (a.name < b.name),
  };
  let matches = [];

  // Only a page of rows exists at a time, which keeps typing quick however many specs there are.
  function showMore() {
    const list = byId("list"), from = list.childElementCount;
    list.append(...matches.slice(from, from + Math.max(pageSize, from)).map(row));
    const shown = list.childElementCount;
    byId("shown").textContent = `${matches.length} of ${specs.length} specs match` + (shown < matches.length ? `; ${shown} are shown` : "");
    byId("more").hidden = shown === matches.length;
  }

  function show(list) {
    matches = list;
    byId("list").replaceChildren();
    showMore();
  }

  function filter() {
    const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
    const chosen = Object.keys(facets).map((id) => [facets[id], byId(id).value]).filter(([, value]) => value);
    show(specs
      .filter((s) => chosen.every(([of, value]) => of(s).includes(value)) && words.every((word) => s.text.includes(word)))
      .sort(orders[byId("order").value]));
  }

  function reveal(spec) {
    Object.keys(facets).forEach((id) => (byId(id).value = ""));
    byId("search").value = spec.name;
    show([spec]);
    byId("list").firstChild.open = true;
    byId("specs").scrollIntoView();
  }

  function setUpList() {
    for (const [id, of] of Object.entries(facets)) {
      const counts = new Map();
      for (const value of specs.flatMap(of)) counts.set(value, (counts.get(value) ?? 0) + 1);
      for (const value of [...counts.keys()].sort()) byId(id).append(el("option", { value }, `${value} (${counts.get(value)})`));
      byId(id).hidden = counts.size === 0 || (counts.size === 1 && ["variant", "step", "package"].includes(id));
    }
    const filters = document.querySelector(".filters");
    filters.hidden = false;
    filters.oninput = filter;
    byId("more").onclick = showMore;
    filter();
  }

  specs.forEach((spec, index) => {
    spec.index = index;
    spec.text = [spec.name, spec.variant, spec.place, spec.owner, spec.message, spec.location, ...(spec.labels ?? [])].join("\n").toLowerCase();
  });
  document.querySelectorAll(".rerun").forEach(addCopyButton);
  byId("variants")?.addEventListener("click", (event) => event.target.dataset.spec && reveal(specs[event.target.dataset.spec]));
  drawTimeline();
  if (specs.length) setUpList();
})();
