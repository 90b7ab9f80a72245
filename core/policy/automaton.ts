import type { ByteString } from '../text';

/** A point in a pattern. One that `takes` nothing is a fork, and leads to all of `next` without reading a byte. */
export interface Point {
  takes?: (byte: string) => boolean;
  next: Point[];
  /** The number of the pattern that ends here. */
  ends?: number;
}

/** Where the patterns stand after some bytes. Two texts that reach one position match alike, whatever follows. */
export interface Position {
  id: number;
  /** The patterns that match if the text ends here. */
  matched: number[];
  points: Point[];
  following: Map<string, Position>;
}

const MOST_REMEMBERED_POINTS = 200_000;

/**
 * Matches many patterns at once, a piece of the text at a time. It never backtracks, so no pattern makes it slow, and
 * a step that it has taken before is one look-up. Glob libraries make regular expressions, which can do neither.
 */
export class Automaton {
  readonly start: Position;
  private readonly known = new Map<string, Position>();
  private readonly numbers = new Map<Point, number>();
  private rememberedPoints = 0;
  private lastId = 0;

  /** `spend` is told of the points that each new step visits. */
  constructor(
    patterns: Point[],
    private readonly spend: (points: number) => void = () => undefined,
  ) {
    this.start = this.positionOf(patterns);
  }

  read(from: Position, text: ByteString): Position {
    let position = from;
    for (const byte of text) {
      let next = position.following.get(byte);
      if (!next) {
        this.spend(position.points.length);
        next = this.positionOf(position.points.flatMap((point) => (point.takes?.(byte) ? point.next : [])));
        position.following.set(byte, next);
      }
      position = next;
    }
    return position;
  }

  private positionOf(entered: Point[]): Position {
    const reached = new Set(entered);
    for (const point of reached) if (!point.takes) for (const next of point.next) reached.add(next);
    this.spend(reached.size);
    const key = Uint32Array.from(reached, (point) => this.numberOf(point))
      .sort()
      .join();
    const known = this.known.get(key);
    if (known) return known;

    if (this.rememberedPoints > MOST_REMEMBERED_POINTS) this.forget();
    const all = [...reached];
    const matched = all.flatMap(({ ends }) => ends ?? []);
    const position = { id: ++this.lastId, matched, points: all.filter(({ takes }) => takes), following: new Map() };
    this.known.set(key, position);
    this.rememberedPoints += all.length;
    return position;
  }

  private numberOf(point: Point): number {
    const number = this.numbers.get(point) ?? this.numbers.size;
    this.numbers.set(point, number);
    return number;
  }

  private forget(): void {
    for (const position of [this.start, ...this.known.values()]) position.following.clear();
    this.known.clear();
    this.rememberedPoints = 0;
  }
}
