// Adds the timeline and the list of tests. Text enters the page as text nodes only, never as markup.
(() => {
  const byId = (id) => document.getElementById(id);
  const { seconds, steps, tests } = JSON.parse(byId("data").textContent);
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
    const label = "Copy rerun command", button = el("button", { ariaLive: "polite" }, label);
    let reset;
    button.onclick = async () => {
      getSelection().selectAllChildren(code);
      try {
        await navigator.clipboard.writeText(code.textContent);
        button.textContent = "Copied";
      } catch {
        button.textContent = "Selected"; // the clipboard is closed to pages without HTTPS
      }
      clearTimeout(reset);
      reset = setTimeout(() => (button.textContent = label), 2000);
    };
    rerun.replaceChildren(code, button);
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
    const total = [...steps, ...tests].filter(timed).reduce((end, i) => Math.max(end, i.start + i.seconds), seconds);
    if (!total) return;
    const percent = (s) => (100 * s) / total + "%";
    const card = byId("timeline").lastChild;

    function lane(name, marks) {
      const track = el("div", { className: "track" });
      marks.forEach((mark) => track.append(mark));
      card.append(el("div", { className: "lane" }, el("span", { title: name }, name), track));
    }

    function bar(item) {
      const title = `${item.name} ${item.variant ?? ""}\n${item.status}, ${duration(item.seconds)}`;
      const node = el("i", { className: item.status + (item.anchor ? "" : " step"), title });
      node.style.cssText = `left:${percent(item.start)};width:${percent(item.seconds)}`;
      if (item.seconds > total / 25) node.append(item.name.replace(/^(\[[^\]]*\]\s*)+(?=\S)/, ""));
      if (item.anchor) node.dataset.test = item.anchor;
      return node;
    }

    rows(steps.filter(timed)).forEach((row, i) => lane(i ? "" : "steps", row.map(bar)));
    const workers = new Map();
    for (const test of tests.filter(timed)) (workers.get(test.lane) ?? workers.set(test.lane, []).get(test.lane)).push(test);
    const names = [...workers.keys()].sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
    for (const name of names) lane(name, workers.get(name).map(bar));

    const most = innerWidth < 640 ? 4 : 8;
    const gap = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200].find((g) => total / g <= most) ?? total / most;
    const ticks = [];
    for (let n = 0; n * gap < total * 0.95; n++) {
      ticks.push(el("small", {}, duration(n * gap).replace(".0s", "s").replace("m0s", "m")));
      ticks.at(-1).style.left = percent(n * gap);
    }
    lane("", ticks);
    card.onclick = (event) => event.target.dataset.test && (location.hash = encodeURIComponent(event.target.dataset.test));
    byId("timeline").hidden = false;
  }

  // List of tests

  // explain returns what an open row shows. The page has that already for a failure.
  function explain(test) {
    const body = test.body?.cloneNode(true) ?? el("div", { className: "body" },
      el("p", { className: "facts" },
        test.location && el("code", {}, test.location),
        test.log && el("a", { href: test.log }, "full log"),
        el("a", { className: "address", href: "#" + encodeURIComponent(test.anchor) }, "link")),
      test.message && el("pre", {}, test.message));
    const more = [test.start !== undefined && test.lane, test.labels?.join(", ")];
    body.querySelector(".facts").append(...more.filter(Boolean).map((text) => el("span", {}, text)));
    body.querySelectorAll(".rerun").forEach(addCopyButton);
    return body;
  }

  function row(test) {
    const tags = [test.variant, test.simulated && "simulated pods"].filter(Boolean);
    const node = el("details", { className: test.status },
      el("summary", {},
        el("span", { className: "badge" }, test.status),
        el("span", { className: "name" }, test.name, ...tags.flatMap((tag) => [" ", el("span", { className: "tag" }, tag)]),
          test.rate && el("b", {}, " · " + test.rate)),
        el("span", { className: "facts" }, [test.place, test.owner].filter(Boolean).join(" · ")),
        el("span", { className: "figure" }, test.status === "not-run" ? "" : duration(test.seconds))));
    if (!test.card) node.id = test.anchor;
    node.addEventListener("toggle", () => node.append(explain(test)), { once: true });
    return node;
  }

  const field = (name) => (test) => (test[name] ? [test[name]] : []);
  const facets = Object.fromEntries(["status", "variant", "step", "package", "owner"].map((name) => [name, field(name)]));
  facets.label = (test) => test.labels ?? [];
  const orders = {
    worst: (a, b) => statuses.indexOf(a.status) - statuses.indexOf(b.status),
    slowest: (a, b) => b.seconds - a.seconds,
    name: (a, b) => (a.name > b.name) - (a.name < b.name),
  };
  // The controls, with the values that an address need not give.
  const defaults = { search: "", ...Object.fromEntries(Object.keys(facets).map((id) => [id, ""])), order: "worst" };
  let matches = [];

  // Only a page of rows exists at a time, which keeps typing quick however many tests there are.
  function showMore() {
    const list = byId("list"), from = list.childElementCount;
    list.append(...matches.slice(from, from + Math.max(pageSize, from)).map(row));
    const shown = list.childElementCount;
    byId("shown").textContent = `${matches.length} of ${tests.length} tests match` + (shown < matches.length ? `; ${shown} are shown` : "");
    byId("more").hidden = shown === matches.length;
  }

  // filter lists the tests that the controls choose. It makes room for the wanted one on the first page.
  function filter(wanted) {
    const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
    const chosen = Object.keys(facets).map((id) => [facets[id], byId(id).value]).filter(([, value]) => value);
    matches = tests
      .filter((test) => chosen.every(([of, value]) => of(test).includes(value)) && words.every((word) => test.text.includes(word)))
      .sort(orders[byId("order").value]);
    const at = matches.indexOf(wanted);
    if (at >= pageSize) matches.unshift(...matches.splice(at, 1));
    byId("list").replaceChildren();
    showMore();
  }

  // The address is #test-ID or #specs?search=WORDS&status=failed. The controls and the list always follow it.

  function followAddress() {
    const [, place, query] = location.hash.match(/^#?([^?]*)\??(.*)$/), values = new URLSearchParams(query);
    for (const [id, fallback] of Object.entries(defaults)) {
      byId(id).value = values.get(id) ?? fallback;
      if (byId(id).selectedIndex < 0) byId(id).value = fallback;
    }
    const anchor = new URLSearchParams("a=" + place.replaceAll("+", "%2B")).get("a"); // decodes, and never throws
    const wanted = tests.find((test) => test.anchor === anchor);
    filter(wanted);
    const target = wanted && byId(anchor);
    if (target) {
      if (!wanted.card) target.open = true;
      target.scrollIntoView();
      (wanted.card ?? target.firstChild).focus({ preventScroll: true });
    } else if (query) {
      byId("specs").scrollIntoView();
    }
  }

  // Each choice is a step for Back, and so is a search, however many keys it takes.
  function recordChoice(event) {
    const chosen = Object.keys(defaults).map((id) => [id, byId(id).value]).filter(([id, value]) => value !== defaults[id]);
    const address = "#specs" + (chosen.length ? "?" + new URLSearchParams(chosen) : ""), typing = event.target.id === "search";
    filter();
    history[typing && history.state?.typing ? "replaceState" : "pushState"]({ typing }, "", address);
  }

  function setUpList() {
    for (const [id, of] of Object.entries(facets)) {
      const counts = new Map();
      for (const value of tests.flatMap(of)) counts.set(value, (counts.get(value) ?? 0) + 1);
      for (const value of [...counts.keys()].sort()) byId(id).append(el("option", { value }, `${value} (${counts.get(value)})`));
      byId(id).hidden = counts.size === 0 || (counts.size === 1 && ["variant", "step", "package"].includes(id));
    }
    const filters = document.querySelector(".filters");
    filters.hidden = false;
    filters.oninput = recordChoice;
    filters.onsubmit = (event) => event.preventDefault();
    byId("more").onclick = showMore;
    addEventListener("hashchange", followAddress);
    followAddress();
  }

  for (const test of tests) {
    test.card = byId(test.anchor);
    test.body = (test.card ?? byId("more-" + test.anchor)?.content)?.querySelector(".body");
    const evidence = [...(test.body?.querySelectorAll("pre, li, .files, .log > summary") ?? [])].map((node) => node.textContent);
    const own = [test.name, test.status, test.variant, test.place, test.owner, test.message, test.location];
    if (test.simulated) own.push("simulated");
    test.text = [...own, ...(test.labels ?? []), ...evidence].join("\n").toLowerCase();
  }
  document.querySelectorAll(".rerun").forEach(addCopyButton);
  drawTimeline();
  if (tests.length) setUpList();
})();
