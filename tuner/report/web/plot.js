// Axes for the roofline and the progress chart.

/** From 0, with about five round ticks. */
function linearAxis(end, label, text = numberText) {
  const power = 10 ** Math.floor(Math.log10(end / 5));
  const step = power * [1, 2, 5, 10].find((factor) => power * factor >= end / 6);
  const ticks = Array.from({length: Math.floor(end / step + 1e-9) + 1}, (_, i) => i * step);
  return {label, text, ticks, share: (value) => value / end};
}

function logAxis(start, end, label) {
  const ticks = [];
  for (let power = Math.ceil(Math.log10(start)); 10 ** power <= end; ++power) {
    ticks.push(10 ** power);
  }
  const share = (value) => Math.log(value / start) / Math.log(end / start);
  return {label, text: numberText, ticks, share};
}

/** Draws the axes into an element, at its width. `x` and `y` turn values into pixels. */
function plot(id, {xAxis, yAxis, height, marginRight = 12}) {
  const width = byId(id).clientWidth;
  const [left, right, top, bottom] = [52, width - marginRight, 10, height - 36];
  const x = (value) => left + (right - left) * xAxis.share(value);
  const y = (value) => bottom - (bottom - top) * yAxis.share(value);
  const text = (attributes, words) => svg('text', {'text-anchor': 'middle', ...attributes}, words);
  const root = svg(
      'svg', {width, height, role: 'img', 'aria-label': `${yAxis.label} against ${xAxis.label}`},
      xAxis.ticks.flatMap((tick) => [
        svg('line', {class: 'grid', x1: x(tick), x2: x(tick), y1: top, y2: bottom}),
        text({x: x(tick), y: bottom + 15}, xAxis.text(tick)),
      ]),
      yAxis.ticks.flatMap((tick) => [
        svg('line', {class: 'grid', x1: left, x2: right, y1: y(tick), y2: y(tick)}),
        text({x: left - 6, y: y(tick) + 4, 'text-anchor': 'end'}, yAxis.text(tick)),
      ]),
      text({x: (left + right) / 2, y: height - 6}, xAxis.label),
      text({transform: `translate(10 ${(top + bottom) / 2}) rotate(-90)`}, yAxis.label));
  show(id, root);
  return {x, y, right, add: (...marks) => filled(root, {}, marks)};
}
