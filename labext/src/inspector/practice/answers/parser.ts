/** Arithmetic on numbers and lists, by recursive descent. Nothing is ever run as code. */
import { combine, dot, type Numbers, scalar, stack, total, Unreadable } from "./numbers";
import { isName, isNumber, type Token, tokenise, unexpected } from "./tokens";

const DEEPEST = 60;
const CLOSING = new Map(["()", "[]", "{}"].map((pair) => [pair[0], pair[1]]));
const CONSTANTS = new Map(
  Object.entries({ e: Math.E, pi: Math.PI, π: Math.PI, inf: Infinity, "∞": Infinity, nan: NaN }),
);
const sigmoid = (x: number) => 1 / (1 + Math.exp(-x));
const { abs, cos, cosh, exp, log, log2, log10, sin, sinh, sqrt, tan, tanh } = Math;
const ELEMENTWISE = {
  ...{ abs, cos, cosh, exp, log, log2, log10, sin, sinh, sqrt, tan, tanh, sigmoid },
  ...{ ln: log, "√": sqrt, σ: sigmoid },
};
const FUNCTIONS = new Map<string, (x: Numbers) => Numbers>([
  ["sum", (x) => scalar(total(x))],
  ["mean", (x) => scalar(total(x) / x.values.length)],
]);
for (const [name, apply] of Object.entries(ELEMENTWISE)) {
  FUNCTIONS.set(name, ({ shape, values }) => ({ shape, values: values.map((x) => apply(x)) }));
}

/** With `spacesSeparate`, `1 -2` is two numbers, as numpy prints them. Without, it is one. */
export function parse(text: string, spacesSeparate: boolean): Numbers {
  return new Parser(tokenise(text), spacesSeparate).rows("");
}

class Parser {
  private position = 0;
  private depth = 0;

  constructor(
    private tokens: Token[],
    private spacesSeparate: boolean,
  ) {}

  /** All up to `end`. Semicolons part the rows of a matrix, or else the elements of a vector. */
  rows(end: string): Numbers {
    const rows = [this.row(end)];
    while (this.take(";") && this.next !== end) {
      rows.push(this.row(end));
    }
    if (!this.take(end)) {
      throw unexpected(this.next);
    }
    if (rows.length > 1) {
      return stack(rows.map((row) => (row.length > 1 ? stack(row) : row[0])));
    }
    return rows[0].length > 1 || end === "]" ? stack(rows[0]) : rows[0][0];
  }

  private row(end: string): Numbers[] {
    const items = [this.sum()];
    while ((this.take(",") || this.isAtNewElement) && this.next !== end) {
      items.push(this.sum());
    }
    return items;
  }

  private sum(): Numbers {
    let result = this.product();
    while (["+", "-"].includes(this.next) && !this.isAtNewElement) {
      const sign = this.advance() === "+" ? 1 : -1;
      result = combine(result, this.product(), (a, b) => a + sign * b);
    }
    return result;
  }

  private product(): Numbers {
    let result = this.signed();
    for (;;) {
      if (this.take("/")) {
        result = combine(result, this.signed(), (a, b) => a / b);
      } else if (this.take("@")) {
        result = dot(result, this.signed());
      } else if (this.take("*") || this.isAtFactor(result)) {
        result = combine(result, this.signed(), (a, b) => a * b);
      } else {
        return result;
      }
    }
  }

  /** As in Python, -2^2 is -4, and 2^3^2 is 2^9. Every nesting passes through here. */
  private signed(): Numbers {
    if (++this.depth > DEEPEST) {
      throw new Unreadable("There are too many brackets or signs inside one another.");
    }
    let result: Numbers;
    if (this.take("-")) {
      result = combine(scalar(-1), this.signed(), (a, b) => a * b);
    } else if (this.take("+")) {
      result = this.signed();
    } else {
      result = this.atom();
      result = this.take("^") ? combine(result, this.signed(), Math.pow) : result;
    }
    this.depth--;
    return result;
  }

  private atom(): Numbers {
    const text = this.advance();
    const end = CLOSING.get(text);
    if (end) {
      return this.rows(end);
    }
    if (isNumber(text)) {
      return scalar(Number(text));
    }
    if (isName(text)) {
      return this.named(text);
    }
    throw unexpected(text);
  }

  private named(name: string): Numbers {
    const constant = CONSTANTS.get(name.toLowerCase());
    const apply = FUNCTIONS.get(name.toLowerCase());
    if (constant !== undefined) {
      return scalar(constant);
    }
    if (!apply) {
      throw new Unreadable(`Put a number in place of “${name.slice(0, 30)}”.`);
    }
    return apply(CLOSING.has(this.next) ? this.atom() : this.signed());
  }

  /** A product needs no sign, as in 2(3 + 4) and 2 cos(3). Two lists side by side are rows. */
  private isAtFactor(left: Numbers): boolean {
    const opens = CLOSING.has(this.next) && !left.shape.length;
    return (opens || isName(this.next)) && !this.isAtNewElement;
  }

  private get isAtNewElement(): boolean {
    const [last, next, after] = [-1, 0, 1].map((i) => this.tokens[this.position + i]);
    if (last.text === "]" && this.next === "[") {
      return true;
    }
    if (!this.spacesSeparate || !next?.isAfterSpace) {
      return false;
    }
    const isSign = ["+", "-"].includes(next.text) && !after?.isAfterSpace;
    return isSign || isNumber(next.text) || isName(next.text) || CLOSING.has(next.text);
  }

  /** "" at the end. */
  private get next(): string {
    return this.tokens[this.position]?.text ?? "";
  }

  private advance(): string {
    return this.tokens[this.position++]?.text ?? "";
  }

  private take(text: string): boolean {
    const isThere = this.next === text;
    this.position += Number(isThere);
    return isThere;
  }
}
