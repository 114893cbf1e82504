// Numbers for display. Which keys tie or win is never decided here: that comes from the exact engine.

const BITS = 256n; // of a fixed-point number's fraction
const RESOLUTION = 1e-40; // of a score, relative to its terms

function integerRoot(square) {
  let root = 1n << BigInt(square.toString(16).length * 2);
  for (;;) {
    const next = (root + square / root) >> 1n;
    if (next >= root) return root;
    root = next;
  }
}

const fromFixed = (fixed) => Number(fixed) / 2 ** Number(BITS);

/** Reads "p/q" or "p/q√r", which may be followed by a bar and the exact form that it is close to. */
class Exact {
  constructor(text) {
    [, this.p, this.q = "1", this.radicand, this.written] = /^(-?\d+)(?:\/(\d+))?(?:√(\d+))?(?:\|(.*))?$/s.exec(text);
    this.value = (Number(this.p) / Number(this.q)) * Math.sqrt(Number(this.radicand ?? 1));
    if (!Number.isFinite(this.value)) this.value = fromFixed(this.fixed);
  }

  get fixed() {
    const root = () => (this.radicand ? integerRoot(BigInt(this.radicand) << (2n * BITS)) : 1n << BITS);
    return (this.known ??= (BigInt(this.p) * root()) / BigInt(this.q));
  }

  get exact() {
    const top = this.radicand ? `${this.p}·√${this.radicand}`.replace(/^(-?)1·/, "$1") : this.p;
    return this.written ?? (this.q === "1" ? top : `${top}/${this.q}`);
  }

  /** The exact form if that fits a cell. */
  get short() {
    return this.exact.length <= 6 ? this.exact : decimal(this.value, 3);
  }

  get long() {
    const plain = !this.radicand && !this.written && (this.q === "1" || this.exact.length <= 7);
    return plain ? this.exact : `${this.exact} ≈ ${decimal(this.value, 10)}`;
  }
}

function decimal(x, digits) {
  const rounded = Number(x.toPrecision(digits));
  return rounded && (Math.abs(rounded) < 1e-3 || Math.abs(rounded) >= 1e7) ? rounded.toExponential() : String(rounded);
}

const fixedDot = (xs, ys) => xs.reduce((sum, x, k) => sum + ((x.fixed * ys[k].fixed) >> BITS), 0n);
const floatDot = (xs, ys) => xs.reduce((sum, x, k) => sum + x.value * ys[k].value, 0);
const magnitude = (xs, ys) => xs.reduce((sum, x, k) => sum + Math.abs(x.value * ys[k].value), 0);

/** The nearest point of a grid, and of two the even one. A grid finer than the display leaves the number alone. */
function onGrid(fixed, grid) {
  if (!grid) return fixed;
  if (fixed < 0n) return -onGrid(-fixed, grid);
  const dropped = BigInt((grid.floating ? fixed.toString(2).length : Number(BITS)) - grid.bits);
  if (dropped < 128n) return fixed;
  const [below, rest] = [fixed >> dropped, BigInt.asUintN(Number(dropped), fixed)];
  // The fixed-point product is a little off, so an exact half is seen only to within that.
  const beyond = rest - (1n << (dropped - 1n));
  const up = beyond > 1n << 100n || (beyond >= -(1n << 100n) && below % 2n === 1n);
  return (below + BigInt(up)) << dropped;
}

/** A dot product as a float, without the error that cancellation would leave. */
function preciseDot(xs, ys) {
  const sum = fromFixed(fixedDot(xs, ys));
  return Math.abs(sum) < RESOLUTION * magnitude(xs, ys) ? 0 : sum;
}

const weights = new Map();

function weight(text) {
  if (!weights.has(text)) weights.set(text, new Exact(text));
  return weights.get(text);
}
