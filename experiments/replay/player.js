// Time, the camera and the controls, which all sides share.

const byId = (id) => document.getElementById(id);
const SPEEDS = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000]; // slots a second
const LINKS_SHOWN_S = 0.12; // links that changed faster would only flicker

class Player {
  constructor(episode) {
    Object.assign(this, { episode, time: 0, linkSlot: 0, playing: false });
    this.panels = [...document.querySelectorAll("section")].map((section, k) => {
      const side = episode.sides[k], place = section.querySelector(".charts");
      const added = () => place.appendChild(document.createElement("canvas"));
      return {
        map: new MapView(section.querySelector(".map"), episode, side),
        grid: new Grid(section.querySelector(".grid"), episode, side.radio),
        charts: episode.charts.map((chart, n) => new Chart(added(), episode, chart, side.gauges[n])),
      };
    });
    this.fillControls();
    this.listen();
    for (const { map, grid, charts } of this.panels) {
      this.listenToMap(map);
      for (const timeline of [grid, ...charts]) this.listenToTimeline(timeline);
    }
    this.look("first");
    this.openFragment();
  }

  get slot() {
    return Math.floor(this.time);
  }

  draw() {
    for (const { map, grid, charts } of this.panels) {
      map.draw(this.time, this.linkSlot, this.camera);
      grid.draw(this.slot, this.camera.follows);
      for (const chart of charts) chart.draw(this.slot);
    }
    byId("scrub").value = this.slot;
    byId("play").textContent = this.playing ? "Pause" : "Play";
    byId("clock").textContent = `${this.slot.toLocaleString("en")} of ${this.episode.slots.toLocaleString("en")} ms`;
  }

  // Pauses at `slot`, and puts it in the address, so that a link opens there.
  seek(slot) {
    this.playing = false;
    this.time = this.linkSlot = clamp(slot, 0, this.episode.slots - 1);
    this.draw();
    clearTimeout(this.settling); // browsers refuse a flood of changes to the address
    this.settling = setTimeout(() => history.replaceState(null, "", `#slot=${this.slot}`), 200);
  }

  toggle() {
    if (this.playing) return this.seek(this.slot);
    if (this.slot === this.episode.slots - 1) this.time = this.linkSlot = 0;
    const run = (this.playing = {});
    let before, linksAt = -Infinity;
    const tick = (now) => {
      if (this.playing !== run) return;
      this.time += (Math.min(now - (before ?? now), 250) / 1000) * byId("speed").value;
      before = now;
      if (this.time >= this.episode.slots) return this.seek(Infinity);
      if (this.linkSlot !== this.slot && now - linksAt >= 1000 * LINKS_SHOWN_S) [this.linkSlot, linksAt] = [this.slot, now];
      this.draw();
      requestAnimationFrame(tick);
    };
    this.draw();
    requestAnimationFrame(tick);
  }

  // "first", "map", or a platoon's number.
  look(name) {
    const { view, bounds, nodes, sides } = this.episode, members = nodes.platoons[name];
    this.camera = { centre: view.centre, span: view.span, follows: nodes.platoons[view.platoon] ?? [] };
    if (members) {
      const present = sides[0].traffic.at(0), places = members.map((node) => present.get(node)).filter(Boolean);
      const { west, east, south, north } = box(places.map((at) => at.x), places.map((at) => at.y));
      const span = places.length ? 1.6 * Math.hypot(east - west, north - south) + 60 : view.span[0];
      this.camera = { centre: view.centre, span: [span, span], follows: members };
    } else if (name === "map") {
      const { west, east, south, north } = bounds, span = [east - west, north - south].map((size) => 1.04 * size + 30);
      this.camera = { centre: [(west + east) / 2, (south + north) / 2], span, follows: [] };
    }
    byId("view").value = name;
    this.draw();
  }

  move(changes) {
    Object.assign(this.camera, changes);
    byId("view").value = "own";
    this.draw();
  }

  // The point `about` stays where it is.
  zoom(factor, map = this.panels[0].map, about = [map.x, map.y]) {
    const shrink = clamp(this.camera.span[0] / factor, 20, 1e6) / this.camera.span[0];
    const centre = [map.x, map.y].map((middle, axis) => about[axis] + (middle - about[axis]) * shrink);
    this.move({ centre, span: this.camera.span.map((size) => size * shrink) });
  }

  openFragment() {
    const asked = new URLSearchParams(location.hash.slice(1)), slot = parseInt(asked.get("slot"));
    const view = asked.get("view");
    if ([...byId("view").options].some((option) => !option.hidden && option.value === view)) this.look(view);
    if (!Number.isNaN(slot)) this.seek(slot);
    else if (!this.playing && !matchMedia("(prefers-reduced-motion)").matches) this.toggle();
  }

  fillControls() {
    const { slots, nodes, hues } = this.episode;
    byId("scrub").max = slots - 1;
    for (const speed of SPEEDS) byId("speed").add(new Option(speed < 1000 ? `${speed} ms/s` : `${speed / 1000}× real`, speed));
    byId("speed").value = SPEEDS.findLast((speed) => speed <= clamp(slots / 20, 1, 1000));
    const platoons = Object.keys(nodes.platoons).map((group) => [`Platoon ${group}`, group]);
    for (const entry of [["First view", "first"], ["Whole map", "map"], ...platoons]) byId("view").add(new Option(...entry));
    byId("view").add(Object.assign(new Option("Your own", "own"), { hidden: true }));
    hues.forEach((hue, k) => {
      const swatch = byId("hues").appendChild(document.createElement("i")), roomy = hues.length <= 16;
      Object.assign(swatch.style, { background: hue, width: `${roomy ? 18 : 200 / hues.length}px` });
      if (roomy) swatch.textContent = k;
    });
  }

  listen() {
    const speed = byId("speed"), leap = Math.ceil(this.episode.slots / 20);
    const faster = (steps) => (speed.selectedIndex = clamp(speed.selectedIndex + steps, 0, SPEEDS.length - 1));
    const keys = {
      " ": () => this.toggle(),
      ArrowLeft: (event) => this.seek(this.slot - (event.shiftKey ? leap : 1)),
      ArrowRight: (event) => this.seek(this.slot + (event.shiftKey ? leap : 1)),
      Home: () => this.seek(0),
      End: () => this.seek(Infinity),
      "[": () => faster(-1),
      "]": () => faster(1),
      "+": () => this.zoom(1.5),
      "=": () => this.zoom(1.5),
      "-": () => this.zoom(1 / 1.5),
      0: () => this.look("first"),
    };
    const buttons = { play: " ", back: "ArrowLeft", on: "ArrowRight", in: "+", out: "-" };
    for (const [id, key] of Object.entries(buttons)) byId(id).onclick = keys[key];
    onkeydown = (event) => {
      const ownKey = event.key === " " && event.target.matches?.("button:focus-visible, summary");
      if (!keys[event.key] || ownKey || event.metaKey || event.ctrlKey !== event.altKey || (event.altKey && event.key.length > 1)) return;
      event.preventDefault();
      keys[event.key](event);
    };
    // A clicked button gives up the focus, or Space would press it again.
    document.querySelector("nav").onclick = (event) => event.detail && event.target.closest("button")?.blur();
    byId("scrub").oninput = (event) => this.seek(+event.target.value);
    byId("view").onchange = (event) => this.look(event.target.value);
    onhashchange = () => this.openFragment();
    onresize = () => this.draw();
  }

  listenToMap(map) {
    const { canvas } = map;
    let pressed, dragged;
    canvas.onpointerdown = (event) => {
      [pressed, dragged] = [{ x: event.offsetX, y: event.offsetY, centre: [map.x, map.y] }, false];
      if (event.isTrusted) canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      const node = pressed ? undefined : map.nodeNear(event.offsetX, event.offsetY);
      const moving = node !== undefined && !this.episode.nodes.station[node];
      const speed = moving ? `, ${map.nodes.get(node).speed.toFixed(1)} m/s` : "";
      tip(event, node === undefined ? "" : this.episode.name(node) + speed);
      if (!pressed) return;
      const dx = event.offsetX - pressed.x, dy = event.offsetY - pressed.y, [x, y] = pressed.centre;
      dragged ||= Math.hypot(dx, dy) > 4;
      if (dragged) this.move({ centre: [x - dx / map.along, y + dy / map.across], follows: [] });
    };
    canvas.onpointerup = (event) => {
      const node = map.nodeNear(event.offsetX, event.offsetY);
      if (pressed && !dragged && node !== undefined) this.move({ follows: [node] });
      pressed = undefined;
    };
    canvas.onpointercancel = () => (pressed = undefined);
    canvas.onpointerleave = (event) => tip(event, "");
    canvas.onwheel = (event) => {
      event.preventDefault();
      this.zoom(Math.exp(-clamp(event.deltaY, -100, 100) / 400), map, map.point(event.offsetX, event.offsetY));
    };
  }

  listenToTimeline(timeline) {
    const { canvas } = timeline;
    canvas.onpointerdown = canvas.onpointermove = (event) => {
      if (event.buttons & 1) this.seek(timeline.slotAt(event.offsetX));
      tip(event, timeline.tip(event.offsetX, event.offsetY));
    };
    canvas.onpointerleave = (event) => tip(event, "");
  }
}

function tip(event, text) {
  const note = Object.assign(byId("tip"), { textContent: text, hidden: !text });
  note.style.left = `${clamp(event.clientX + 14, 0, innerWidth - note.offsetWidth - 20)}px`;
  note.style.top = `${Math.max(0, event.clientY - note.offsetHeight - 10)}px`;
}

const ready = unpack(byId("data").textContent).then((data) => new Player(new Episode(data)));
ready.catch((error) => {
  const textContent = `The replay cannot be shown (${error}). The file may be cut short, or the browser older than 2023.`;
  Object.assign(byId("fault"), { textContent, hidden: false });
  throw error;
});
