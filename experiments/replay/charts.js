// What runs along time: the grid of subchannels by slots, and the task's gauges.

const number = (value) =>
  (Math.abs(value) < 100 ? +value.toPrecision(3) : Math.round(value)).toLocaleString("en", { maximumFractionDigits: 20 });

// A picture of `slots` slots from `first`. It is drawn once and kept, and then veiled beyond the cursor.
class Timeline {
  constructor(canvas, episode) {
    Object.assign(this, { canvas, episode, kept: document.createElement("canvas"), top: 20, left: 40, veil: "99" });
  }

  x(slot) {
    return this.left + ((slot - this.first) / this.slots) * (this.right - this.left);
  }

  slotAt(x) {
    const along = Math.floor(((x - this.left) / (this.right - this.left)) * this.slots);
    return Math.min(this.first + clamp(along, 0, this.slots - 1), this.episode.slots - 1);
  }

  show(slot, first, slots, title, variant = "") {
    const { clientWidth: width, clientHeight: height } = this.canvas, { colours } = this.episode;
    Object.assign(this, { first, slots, right: width - 4, bottom: height - 18 });
    const key = [first, width, height, devicePixelRatio, variant].join();
    if (key !== this.key) {
      const pen = surface(this.kept, width, height), seconds = slots >= 2000;
      const step = roundDown(Math.max(1, (slots * 130) / Math.max(130, this.right - this.left)));
      for (let tick = Math.ceil(first / step) * step; this.x(tick) < width - 22; tick += step) {
        const text = `${(seconds ? tick / 1000 : tick).toLocaleString("en")} ${seconds ? "s" : "ms"}`;
        stroke(pen, colours.bystander, 1, () => segment(pen, this.x(tick), this.bottom, this.x(tick), this.bottom + 3));
        write(pen, text, this.x(tick), height - 7, colours.faint, "center", "10px");
      }
      write(pen, title, 0, 8, colours.ink, "left", "600 12px");
      this.drawAll(pen);
    }
    this.key = key;
    const pen = surface(this.canvas), now = this.x(slot + 1);
    pen.drawImage(this.kept, 0, 0, width, height);
    pen.fillStyle = colours.paper + this.veil;
    pen.fillRect(now, this.top - 2, width - now, this.bottom - this.top + 3);
    stroke(pen, colours.ink, 1.2, () => segment(pen, now, this.top - 3, now, this.bottom + 2));
    return pen;
  }
}

class Grid extends Timeline {
  constructor(canvas, episode, radio) {
    super(canvas, episode);
    Object.assign(this, { radio, veil: "d4" }); // thick, or what is to come would pass for pale cells
  }

  draw(slot, follows) {
    const slots = Math.min(this.episode.window, this.episode.slots);
    this.follows = follows.length === 1 ? follows[0] : undefined;
    const title = `Subchannels${this.follows === undefined ? "" : `, with ${this.episode.name(this.follows)} framed`}`;
    this.show(slot, slot - (slot % slots), slots, title, this.follows);
  }

  // The links on each subchannel.
  sharing(slot) {
    const links = this.episode.hues.map(() => []);
    for (const link of this.radio.links(slot)) for (const subchannel of link.subchannels) links[subchannel].push(link);
    return links;
  }

  // Whether the followed node sends the link, or is one of its few receivers.
  framed(link) {
    if (this.follows === undefined || link.sender === this.follows) return link.sender === this.follows;
    const receivers = this.radio.receivers(link);
    return receivers.length <= this.episode.few && receivers.some(({ node }) => node === this.follows);
  }

  drawAll(pen) {
    const { hues, colours } = this.episode, row = (this.bottom - this.top) / hues.length;
    const column = (this.right - this.left) / this.slots, gap = row > 5 ? 1.5 : 0, every = Math.ceil(11 / row);
    const fill = (colour, ...place) => Object.assign(pen, { fillStyle: colour }).fillRect(...place);
    hues.forEach((_, k) => {
      fill(colours.ground, this.left, this.top + k * row, this.right - this.left, row - gap);
      if (k % every === 0) write(pen, k, this.left - 6, this.top + (k + 0.5) * row, colours.faint, "right", "10px");
    });
    for (let slot = this.first; slot < Math.min(this.first + this.slots, this.episode.slots); slot++) {
      this.sharing(slot).forEach((links, subchannel) => {
        const part = (row - gap) / links.length, x = this.x(slot), width = column - 0.6;
        links.forEach((link, place) => {
          const y = this.top + subchannel * row + place * part, height = part - (part > 3 ? 0.6 : 0);
          const middle = [x + width / 2, y + height / 2], mark = this.episode.number(link.sender);
          fill(hues[subchannel] + (link.lost ? "26" : link.cellular ? "" : "80"), x, y, width, height);
          if (link.lost) stroke(pen, colours.ink, 1, () => cross(pen, ...middle, 0.3 * Math.min(width, height)));
          else if (mark >= 0 && height >= 9 && width >= 5.5 * `${mark}`.length + 2) {
            write(pen, mark, ...middle, link.cellular ? colours.paper : colours.ink, "center", "9px");
          }
          if (this.framed(link)) stroke(pen, colours.ink, 1.5, () => pen.rect(x, y, width, height));
        });
      });
    }
  }

  tip(x, y) {
    const slot = this.slotAt(x), subchannel = Math.floor(((y - this.top) / (this.bottom - this.top)) * this.episode.hues.length);
    const links = this.sharing(slot)[subchannel];
    if (!links || x < this.left) return "";
    const lines = links.slice(0, 12).map((link) => this.episode.describe(this.radio, link));
    const rest = links.length > 12 ? [`and ${links.length - 12} more`] : links.length ? [] : ["unused"];
    return [`Slot ${slot}, subchannel ${subchannel}`, ...lines, ...rest].join("\n");
  }
}

class Chart extends Timeline {
  constructor(canvas, episode, chart, gauge) {
    super(canvas, episode);
    Object.assign(this, chart, gauge);
    canvas.setAttribute("role", "img");
    canvas.setAttribute("aria-label", `${chart.label} over time`);
  }

  draw(slot) {
    const pen = this.show(slot, 0, this.episode.slots, this.label), mean = this.mean[Math.floor(slot / this.every)];
    if (mean != null) write(pen, `mean ${number(mean)}`, this.right, 8, this.episode.colours.faint, "right");
  }

  drawAll(pen) {
    const { colours } = this.episode, [low, high] = this.range;
    const y = (value) => this.bottom - ((value - low) / (high - low)) * (this.bottom - this.top);
    const x = (point) => Math.min(this.x((point + 0.5) * this.every), this.right);
    const points = range(0, Math.ceil(this.slots / this.every));
    const trace = (line) => {
      for (const k of points) if (line[k] != null) pen[line[k - 1] == null ? "moveTo" : "lineTo"](x(k), y(line[k]));
    };
    for (const value of [low, (low + high) / 2, high]) {
      stroke(pen, colours.rule, 1, () => segment(pen, this.left, y(value), this.right, y(value)));
      write(pen, +value.toPrecision(6), this.left - 6, y(value), colours.faint, "right", "10px");
    }
    if (this.band) {
      const known = points.filter((k) => this.mean[k] != null);
      pen.beginPath();
      for (const k of known) pen.lineTo(x(k), y(this.lines[0][k]));
      for (const k of known.reverse()) pen.lineTo(x(k), y(this.lines[1][k]));
      Object.assign(pen, { fillStyle: `${colours.bystander}55` }).fill();
    } else {
      for (const line of this.lines) stroke(pen, colours.bystander, 0.8, () => trace(line));
    }
    stroke(pen, colours.ink, 1.7, () => trace(this.mean));
  }

  tip(x) {
    const point = Math.floor(this.slotAt(x) / this.every), from = point * this.every;
    const values = this.lines.map((line) => line[point]).filter((value) => value != null);
    const when = this.every > 1 ? `Averaged over slots ${from} to ${from + this.every - 1}` : `Slot ${from}`;
    if (!values.length) return `${when}: no value`;
    const spread = `${number(Math.min(...values))} to ${number(Math.max(...values))}`;
    return `${when}\nmean ${number(this.mean[point])}\n${this.band ? "5th to 95th percentile" : "from"} ${spread}`;
  }
}
