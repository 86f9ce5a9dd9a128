// The recorded episode: what data.py packed, and questions about it.

async function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"))).json();
}

function summed(steps, unit = 1) {
  let sum = 0;
  return Float64Array.from(steps, (step) => (sum += step) * unit);
}

// Where each run begins in a list that `counts` divides, and where the last one ends.
const starts = (counts) => summed([0].concat(counts));
const range = (from, to) => Array.from({ length: to - from }, (_, k) => from + k);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function box(xs, ys) {
  const least = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);
  const most = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);
  return { west: least(xs), east: most(xs), south: least(ys), north: most(ys) };
}

function shapes(packed) {
  const x = summed(packed.x, 0.01), y = summed(packed.y, 0.01), first = starts(packed.points);
  return packed.points.map((_, k) => {
    const own = { x: x.subarray(first[k], first[k + 1]), y: y.subarray(first[k], first[k + 1]) };
    return { ...own, ...box(own.x, own.y) };
  });
}

class Traffic {
  constructor(packed) {
    this.slots = packed.slots;
    this.node = summed(packed.node);
    this.scene = summed(packed.scene);
    this.x = summed(packed.x, 0.01);
    this.y = summed(packed.y, 0.01);
    this.heading = summed(packed.heading);
    this.speed = summed(packed.speed, 0.1);
    this.rows = this.slots.map(() => []);
    this.scene.forEach((scene, row) => this.rows[scene].push(row));
  }

  // The nodes present at `time`, by number. Between two scenes they glide, unless they were teleported.
  at(time) {
    const scene = this.slots.findLastIndex((slot) => slot <= time), nodes = new Map();
    const share = (time - this.slots[scene]) / (this.slots[scene + 1] - this.slots[scene]);
    for (const row of this.rows[scene]) {
      const dx = this.x[row + 1] - this.x[row], dy = this.y[row + 1] - this.y[row];
      const stays = this.node[row + 1] === this.node[row] && this.scene[row + 1] === scene + 1;
      const glides = stays && Math.hypot(dx, dy) < 30;
      nodes.set(this.node[row], {
        x: this.x[row] + (glides ? share * dx : 0),
        y: this.y[row] + (glides ? share * dy : 0),
        heading: this.heading[row],
        speed: this.speed[row],
      });
    }
    return nodes;
  }
}

class Radio {
  constructor(packed) {
    this.packed = packed;
    this.firstLink = starts(packed.perSlot);
    this.firstSubchannel = starts(packed.subchannels);
    this.firstReceiver = starts(packed.receivers);
    let node = 0;
    this.receiver = Int32Array.from(packed.receiver, (code) => (node += code >> 1));
  }

  links(slot) {
    const { sender, kind, subchannel } = this.packed;
    return range(this.firstLink[slot], this.firstLink[slot + 1]).map((link) => ({
      link,
      sender: sender[link],
      lost: Boolean(kind[link] & 1),
      cellular: Boolean(kind[link] & 2),
      subchannels: subchannel.slice(this.firstSubchannel[link], this.firstSubchannel[link + 1]),
    }));
  }

  receivers({ link }) {
    return range(this.firstReceiver[link], this.firstReceiver[link + 1]).map((k) => ({
      node: this.receiver[k],
      missed: Boolean(this.packed.receiver[k] & 1),
    }));
  }
}

class Episode {
  constructor(data) {
    Object.assign(this, data);
    this.roads = shapes(data.roads);
    this.buildings = shapes(data.buildings);
    const shared = new Traffic(data.sides[0].traffic);
    this.sides = data.sides.map((side, k) => ({
      traffic: k && side.traffic ? new Traffic(side.traffic) : shared,
      radio: new Radio(side.links),
      gauges: side.gauges,
    }));
    const corners = (a, b) => this.roads.flatMap((road) => [road[a], road[b]]);
    this.bounds = box([...corners("west", "east"), ...shared.x], [...corners("south", "north"), ...shared.y]);
    this.stations = range(0, data.nodes.id.length).filter((node) => data.nodes.station[node]);
    // Vehicles that take no part stand back. Where most take part, none stands out.
    const active = new Uint8Array(data.nodes.id.length);
    for (const { radio } of this.sides) for (const nodes of [radio.packed.sender, radio.receiver]) for (const node of nodes) active[node] = 1;
    const crowd = active.reduce((a, b) => a + b, 0) > active.length / 2;
    this.shade = data.nodes.group.map((group, node) => (group >= 0 ? "ink" : !active[node] ? "bystander" : crowd ? "faint" : "ink"));
  }

  // What a node is marked with in the grid, if anything.
  number(node) {
    return this.nodes.station[node] ? this.stations.indexOf(node) : this.nodes.group[node];
  }

  name(node) {
    const group = this.nodes.group[node], place = this.nodes.platoons[group]?.indexOf(node);
    if (this.nodes.station[node]) return `station ${this.number(node)}`;
    if (group < 0) return `vehicle ${this.nodes.id[node]}`;
    return place ? `follower ${place} of platoon ${group}` : `leader of platoon ${group}`;
  }

  describe(radio, link) {
    const receivers = radio.receivers(link), reached = receivers.filter((one) => !one.missed).length;
    const whom = receivers.length === 1 ? this.name(receivers[0].node) : `${reached} of ${receivers.length} receivers`;
    return `${this.name(link.sender)} → ${whom}${link.lost ? ": lost" : ""}`;
  }
}
