// The map from above. It follows bridge/render/street.py, which draws the same without a browser.

// A canvas's context, cleared, in CSS pixels.
function surface(canvas, width = canvas.clientWidth, height = canvas.clientHeight) {
  const [across, down] = [width, height].map((size) => Math.max(1, Math.round(size * devicePixelRatio)));
  if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
  const pen = canvas.getContext("2d");
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, width, height);
  return Object.assign(pen, { textBaseline: "middle", lineJoin: "round", globalAlpha: 1 });
}

function write(pen, text, x, y, colour, align = "left", font = "11px") {
  Object.assign(pen, { fillStyle: colour, textAlign: align, font: `${font} system-ui, sans-serif` });
  pen.fillText(text, x, y);
}

function stroke(pen, colour, width, trace) {
  pen.beginPath();
  trace();
  Object.assign(pen, { strokeStyle: colour, lineWidth: width }).stroke();
}

function segment(pen, x0, y0, x1, y1) {
  pen.moveTo(x0, y0);
  pen.lineTo(x1, y1);
}

function cross(pen, x, y, reach) {
  segment(pen, x - reach, y - reach, x + reach, y + reach);
  segment(pen, x - reach, y + reach, x + reach, y - reach);
}

// To 1, 2 or 5 times a power of ten.
function roundDown(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([5, 2].find((step) => step * power <= value) ?? 1);
}

const CAR = [[-0.5, -0.5], [0.25, -0.5], [0.5, -0.2], [0.5, 0.2], [0.25, 0.5], [-0.5, 0.5]];
const MAST = [[0, -9], [8, 6], [-8, 6]];

class MapView {
  constructor(canvas, episode, side) {
    Object.assign(this, { canvas, episode, side, ground: document.createElement("canvas") });
  }

  // `camera` has a centre, the span that must be seen, and the nodes that it follows.
  aim(camera) {
    const { strip, stripShare } = this.episode.view;
    const width = (this.width = this.canvas.clientWidth), height = (this.height = this.canvas.clientHeight);
    const followed = camera.follows.map((node) => this.nodes.get(node)).filter(Boolean);
    const mean = (axis) => followed.reduce((sum, node) => sum + node[axis], 0) / followed.length;
    if (followed.length) [this.x, this.y] = [mean("x"), mean("y")];
    else if (!camera.follows.length || this.x === undefined) [this.x, this.y] = camera.centre;
    this.along = this.across = Math.min(width / camera.span[0], strip ? Infinity : height / camera.span[1]);
    if (strip) {
      this.across = Math.max(this.along, (stripShare * height) / (strip[1] - strip[0]));
      if (this.across * (strip[1] - strip[0]) <= height) this.y = (strip[0] + strip[1]) / 2;
    }
  }

  pixel(x, y) {
    return [(x - this.x) * this.along + this.width / 2, (this.y - y) * this.across + this.height / 2];
  }

  point(x, y) {
    return [this.x + (x - this.width / 2) / this.along, this.y - (y - this.height / 2) / this.across];
  }

  nodeNear(x, y) {
    let found, nearest = 14;
    for (const [node, at] of this.at) {
      const distance = Math.hypot(at[0] - x, at[1] - y);
      if (distance < nearest) [found, nearest] = [node, distance];
    }
    return found;
  }

  draw(time, linkSlot, camera) {
    this.nodes = this.side.traffic.at(time);
    this.aim(camera);
    this.at = new Map([...this.nodes].map(([node, { x, y }]) => [node, this.pixel(x, y)]));
    const pen = surface(this.canvas), { ink, paper } = this.episode.colours;
    const key = [this.x, this.y, this.along, this.width, this.height, devicePixelRatio].join();
    if (key !== this.groundKey) this.drawGround(surface(this.ground, this.width, this.height));
    this.groundKey = key;
    pen.drawImage(this.ground, 0, 0, this.width, this.height);
    const crosses = this.side.radio.links(linkSlot).flatMap((link) => this.drawLink(pen, link));
    this.drawNodes(pen, camera);
    for (const [x, y, reach] of crosses) {
      stroke(pen, paper, reach / 2.5 + 2, () => cross(pen, x, y, reach + 0.5));
      stroke(pen, ink, reach / 2.5, () => cross(pen, x, y, reach));
    }
  }

  drawGround(pen) {
    const { colours, buildings, roads, bounds, view } = this.episode, { width, height } = this;
    const [west, north] = this.point(0, 0), [east, south] = this.point(width, height);
    const seen = (one) => one.east > west - 4 && one.west < east + 4 && one.north > south - 4 && one.south < north + 4;
    const trace = (shape) => shape.x.forEach((x, k) => pen[k ? "lineTo" : "moveTo"](...this.pixel(x, shape.y[k])));
    Object.assign(pen, { fillStyle: colours.ground, lineCap: "round" }).fillRect(0, 0, width, height);
    pen.fillStyle = colours.building;
    for (const building of buildings.filter(seen)) {
      pen.beginPath();
      trace(building);
      pen.fill();
    }
    const lane = 4 * this.across, painted = Math.max(2.5, lane + (lane > 10 ? -1 : 0.5)); // wide lanes show a seam
    for (const road of roads.filter(seen)) stroke(pen, colours.road, painted, () => trace(road));
    if (view.strip) {
      const step = roundDown(160 / this.along), far = Math.min(east, bounds.east);
      for (let x = Math.ceil(Math.max(west, bounds.west) / step) * step; x <= far; x += step) {
        const [left] = this.pixel(x, 0);
        stroke(pen, colours.bystander, 1, () => segment(pen, left, 0, left, 6));
        if (left < width - 50) write(pen, `${(x + 0).toLocaleString("en")} m`, left + 4, 9, colours.faint, "left", "10px");
      }
      const length = bounds.east - bounds.west;
      if (east - west < 0.9 * length) { // which part of the road this is
        const place = (x) => width - 150 + 140 * clamp((x - bounds.west) / length, 0, 1), y = height - 12;
        stroke(pen, colours.bystander, 1, () => segment(pen, place(-Infinity), y, place(Infinity), y));
        stroke(pen, colours.faint, 5, () => segment(pen, place(west), y, place(east), y));
      }
    }
    const bar = roundDown(110 / this.along), end = 12 + bar * this.along, stretch = this.across / this.along;
    stroke(pen, colours.faint, 1.5, () => segment(pen, 12, height - 12, end, height - 12));
    const note = stretch >= 1.5 ? `, widths ×${Math.round(stretch)}` : "";
    write(pen, `${bar.toLocaleString("en")} m${note}`, end + 6, height - 12, colours.faint);
  }

  // Gives the crosses, which go on top of the nodes.
  drawLink(pen, link) {
    const { hues, few, colours } = this.episode, start = this.at.get(link.sender), crosses = [];
    if (!start) return crosses;
    const receivers = this.side.radio.receivers(link).filter(({ node }) => this.at.has(node));
    const fan = receivers.length > few, inside = ([x, y]) => x >= 0 && x <= this.width && y >= 0 && y <= this.height;
    for (const { node, missed } of receivers) {
      const end = this.at.get(node);
      if (!inside(end) && (fan || !inside(start))) continue;
      if (fan && missed) {
        crosses.push([...end, 2.8]);
        continue;
      }
      let apex;
      pen.setLineDash(missed ? [5, 4] : []);
      pen.globalAlpha = fan ? (inside(start) ? 0.55 : 0.15) : 1;
      for (const subchannel of link.subchannels.slice(0, fan ? 1 : few)) {
        const level = fan ? 0 : subchannel / hues.length;
        stroke(pen, hues[subchannel], fan ? 0.8 : 1.7, () => (apex = this.arc(pen, start, end, level)));
      }
      if (missed) crosses.push([...apex, 4.5]);
    }
    pen.setLineDash([]);
    pen.globalAlpha = 1;
    const hue = hues[link.subchannels[0]];
    stroke(pen, hue, 4, () => pen.arc(...start, Math.max(7.5, 2.3 * this.along), 0, 2 * Math.PI));
    for (pen.fillStyle of [colours.paper, `${hue}4d`]) pen.fill();
    return crosses;
  }

  // Links bend, each subchannel's by its own `level`, or those along a road would hide each other. Gives the apex.
  arc(pen, [x0, y0], [x1, y1], level) {
    const dx = x1 - x0, dy = y1 - y0, x = x0 + dx / 2, y = y0 + dy / 2;
    let rise = Math.min(0.25, (0.2 * this.height) / (Math.hypot(dx, dy) + 1)) * (0.5 + level) * (dx >= 0 ? 1 : -1);
    if (y - rise * dx < 0) rise = -rise;
    pen.moveTo(x0, y0);
    pen.quadraticCurveTo(x + 2 * rise * dy, y - 2 * rise * dx, x1, y1);
    return [x + rise * dy, y - rise * dx];
  }

  drawNodes(pen, camera) {
    const { colours, nodes, stations } = this.episode, platoons = Object.values(nodes.platoons);
    const length = Math.max(8, 4 * this.along), width = Math.max(4.5, 1.8 * this.along);
    const seen = (at) => at && at[0] > -50 && at[0] < this.width + 50 && at[1] > -50 && at[1] < this.height + 50;
    const figure = (points, colour) => {
      stroke(pen, colours.paper, 1.5, () => [...points, points[0]].forEach((point) => pen.lineTo(...point)));
      Object.assign(pen, { fillStyle: colour }).fill();
    };
    for (const [node, [x, y]] of this.at) {
      if (!seen([x, y]) || nodes.station[node]) continue;
      const angle = ((this.nodes.get(node).heading - 90) * Math.PI) / 180, c = Math.cos(angle), s = Math.sin(angle);
      const points = CAR.map(([a, b]) => [x + a * length * c - b * width * s, y + a * length * s + b * width * c]);
      const aside = camera.follows.length > 1 && !camera.follows.includes(node);
      figure(points, colours[aside ? "bystander" : this.episode.shade[node]]);
    }
    for (const station of stations.filter((node) => seen(this.at.get(node)))) {
      const [x, y] = this.at.get(station);
      figure(MAST.map(([a, b]) => [x + a, y + b]), colours.ink);
      if (stations.length > 1) write(pen, stations.indexOf(station), x + 13, y - 5, colours.ink, "left", "600 11px");
    }
    for (const members of platoons) {
      members.forEach((node, place) => {
        const at = this.at.get(node), ahead = this.at.get(members[place - 1]);
        if (!seen(at)) return;
        const [off, colour] = width > 10 ? [0, colours.paper] : [length / 2 + 9, colours.ink];
        if (!place) write(pen, nodes.group[node], at[0] + off, at[1] - 0.8 * off, colour, "center", "600 11px");
        if (!ahead || !camera.follows.includes(node) || Math.hypot(at[0] - ahead[0], at[1] - ahead[1]) < 28) return;
        const [a, b] = [node, members[place - 1]].map((one) => this.nodes.get(one));
        const [x, y] = [0, 1].map((axis) => (at[axis] + ahead[axis]) / 2);
        write(pen, `${Math.hypot(a.x - b.x, a.y - b.y).toFixed(1)} m`, x, y + width / 2 + 10, colours.ink, "center");
      });
    }
    const chosen = camera.follows.length === 1 && this.at.get(camera.follows[0]);
    if (chosen) stroke(pen, colours.ink, 1, () => pen.arc(...chosen, length / 2 + 9, 0, 2 * Math.PI));
  }
}
