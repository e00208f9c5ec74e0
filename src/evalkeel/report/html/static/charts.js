"use strict";
// Draws each .chart with uPlot. Names are drawn on the canvas or set as text, never as markup.
document.addEventListener("DOMContentLoaded", () => {
  const { times, runs, links, marks, labels } = JSON.parse(
    document.getElementById("timeline").textContent,
  );
  const DAY_S = 86400;
  const FONT = `11px ${getComputedStyle(document.body).fontFamily}`;
  const colour = (name) => () =>
    getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
  const utc = (seconds) => new Date(1000 * seconds).toISOString().replace("T", " ");
  const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
  const UNITS = {
    share: (value) => `${+(100 * value).toFixed(1)}%`,
    seconds: (value) => (value && value < 1 ? `${Math.round(1000 * value)} ms` : `${+value.toFixed(2)} s`),
    count: compact.format,
    steps: compact.format,
    dollars: (value) => `$${+value.toPrecision(3)}`,
  };

  const charts = new Map(
    [...document.querySelectorAll(".chart")].map((each) => [each, JSON.parse(each.dataset.chart)]),
  );

  // Categories share one range, and a least range keeps noise from looking like news.
  function shareRange(element) {
    const group = element.closest("[data-one-scale]")?.querySelectorAll(".chart") ?? [element];
    const ends = [...group].flatMap((each) => charts.get(each).band.flat()).filter((x) => x !== null);
    const [low, high] = [Math.min, Math.max].map((pick) => ends.reduce((a, b) => pick(a, b)));
    const margin = Math.max(0.02, (0.15 - (high - low)) / 2);
    return [Math.max(0, low - margin), Math.min(1, high + margin)];
  }

  function timeTicks(_, ticks, _axis, _space, step) {
    const [from, to] = step >= 28 * DAY_S ? [0, 7] : step >= DAY_S ? [5, 10] : [5, 16];
    return ticks.map((tick) => utc(tick).slice(from, step < 60 ? 19 : to));
  }

  function drawMarks(plot, labelled) {
    const { ctx, bbox } = plot;
    const ratio = uPlot.pxRatio;
    let free = -Infinity;
    ctx.save();
    ctx.strokeStyle = ctx.fillStyle = colour("faint")();
    ctx.lineWidth = ratio;
    ctx.setLineDash([3 * ratio, 3 * ratio]);
    ctx.font = FONT.replace("11", 11 * ratio);
    ctx.textAlign = "left";
    ctx.textBaseline = "bottom";
    for (const [place, label] of Object.entries(marks)) {
      const x = Math.round(plot.valToPos(times[place], "x", true)) + 0.5;
      if (x < bbox.left || x > bbox.left + bbox.width + 1) continue;
      ctx.beginPath();
      ctx.moveTo(x, bbox.top);
      ctx.lineTo(x, bbox.top + bbox.height);
      ctx.stroke();
      const width = ctx.measureText(label).width;
      const left = Math.min(x - width / 2, ctx.canvas.width - width);
      if (labelled && left > free) {
        ctx.fillText(label, left, bbox.top - 3 * ratio);
        free = left + width + 8 * ratio;
      }
    }
    ctx.restore();
  }

  // A band needs two runs, so an interval with no neighbour is drawn as a bar.
  function drawLoneIntervals(plot, [lows, highs]) {
    const width = 14 * uPlot.pxRatio;
    plot.ctx.save();
    plot.ctx.fillStyle = colour("band")();
    lows.forEach((low, place) => {
      const alone = low !== null && (lows[place - 1] ?? lows[place + 1] ?? null) === null;
      if (!alone || times[place] < plot.scales.x.min || times[place] > plot.scales.x.max) return;
      const [top, bottom] = [highs[place], low].map((end) => plot.valToPos(end, "y", true));
      plot.ctx.fillRect(plot.valToPos(times[place], "x", true) - width / 2, top, width, bottom - top);
    });
    plot.ctx.restore();
  }

  function describe({ unit, lines, band }, place) {
    const show = (value) => (value === null ? "-" : UNITS[unit](value));
    return [
      `${utc(times[place]).slice(0, 16)} UTC`,
      ...Object.entries(lines).map(([name, values]) => `${labels[name]}  ${show(values[place])}`),
      band && `${labels.ci95}  ${show(band[0][place])} – ${show(band[1][place])}`,
      marks[place] && `${labels.changed}  ${marks[place]}`,
      runs[place],
    ]
      .filter(Boolean)
      .join("\n");
  }

  function draw(chart, element) {
    const { unit, lines, band, labelled } = chart;
    const tip = Object.assign(document.createElement("div"), { className: "tip", hidden: true });
    const axis = { font: FONT, stroke: colour("faint"), ticks: { show: false } };
    const size = () => ({ width: element.clientWidth, height: +element.dataset.height });
    const line = (_, number) => ({
      stroke: colour(number ? "second" : "accent"),
      width: times.length > element.clientWidth / 4 ? 1 : 1.75,
      points: { size: 5, fill: colour(number ? "second" : "accent"), space: 12 },
      ...(unit === "steps" && { paths: uPlot.paths.stepped({ align: 1 }), width: 1.75 }),
    });
    const edges = (band ?? []).map(() => ({ stroke: "transparent", points: { show: false } }));
    const plot = new uPlot(
      {
        ...size(),
        padding: [labelled ? 20 : 8, 26, 0, 0],
        legend: { show: false },
        cursor: { y: false, points: { show: false } },
        tzDate: (seconds) => uPlot.tzDate(new Date(1000 * seconds), "Etc/UTC"),
        scales: {
          x: times[0] < times.at(-1) ? {} : { range: [times[0] - DAY_S, times[0] + DAY_S] },
          y: { range: unit === "share" ? shareRange(element) : (_, __, high) => [0, 1.1 * high || 1] },
        },
        axes: [
          { ...axis, size: 26, space: 70, grid: { show: false }, values: timeTicks },
          {
            ...axis,
            size: 50,
            space: 32,
            grid: { stroke: colour("line"), width: 1 },
            values: (_, ticks) => ticks.map((tick) => UNITS[unit](tick)),
            ...(unit === "steps" && { incrs: [1, 2, 5, 10, 20, 50, 100, 1000] }),
          },
        ],
        series: [{}, ...Object.values(lines).map(line), ...edges],
        bands: band ? [{ series: [3, 2], fill: colour("band") }] : [],
        hooks: {
          draw: [(self) => drawMarks(self, labelled), (self) => band && drawLoneIntervals(self, band)],
          setCursor: [
            ({ cursor, over }) => {
              tip.hidden = cursor.idx === null || cursor.left < 0;
              if (tip.hidden) return;
              tip.textContent = describe(chart, cursor.idx);
              const toLeft = cursor.left > over.clientWidth / 2;
              tip.style.left = `${cursor.left + (toLeft ? -tip.offsetWidth - 10 : 10)}px`;
            },
          ],
        },
      },
      [times, ...Object.values(lines), ...(band ?? [])],
      element,
    );
    plot.over.append(tip);
    plot.over.addEventListener("click", () => {
      if (links[plot.cursor.idx]) location.assign(links[plot.cursor.idx]);
    });
    new ResizeObserver(() => plot.setSize(size())).observe(element);
    document.addEventListener("theme", () => plot.redraw(false, true));
  }

  charts.forEach(draw);
});
