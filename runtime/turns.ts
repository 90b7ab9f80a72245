import { overLimit, type Refusal } from '../core/refusal';
import { currentCaller } from './caller';

export interface TurnRules {
  /** What the turns are for, as refusals and `doctor` name it. */
  name: string;
  atOnce: number;
  /** Room beyond `atOnce` for tokens that hold no turn, so that a busy token keeps no other out. */
  spare?: number;
  /** A token that holds this many turns is refused one more. */
  perToken?: number;
  /** A longer wait is refused. Leave it out only where the callers have a deadline of their own. */
  waitSeconds?: number;
  /** A turn that lasts this long makes room for another. It still counts as its token's, up to twice `atOnce`. */
  lapseMs?: number;
  /**
   * For work that slows all other work. For this long after a token that held no turn has got one, any other token with
   * over twice `atOnce` waiting keeps to an eighth of the room.
   */
  courtesyMs?: number;
}

export interface TurnOptions {
  /** Ends the wait with an error. It does not end a turn that has begun. */
  signal?: AbortSignal;
  /** How much of `atOnce` the turn takes; 1 unless given. */
  weight?: number;
}

/** Calling it again does nothing. */
export type EndTurn = () => void;

export interface Turn {
  work: string;
  /** When it began or, for one that has not, when it was asked for. */
  since: number;
}

/** What one token holds and waits for, oldest first. */
export interface Share {
  token: string;
  held: Turn[];
  waiting: Turn[];
}

/** A turn was refused. The same request may succeed later. */
export class NoTurn extends Error {
  constructor(
    readonly refusal: Refusal,
    readonly retryAfterSeconds: number,
  ) {
    super(refusal.message);
  }
}

interface Waiter extends Turn {
  weight: number;
  begin(): void;
}

interface Party {
  token: string;
  used: number;
  held: Set<Turn>;
  waiting: Set<Waiter>;
}

const LONGEST_RETRY_SECONDS = 30;
/** An agent that has just pushed is likely to push or fetch again within this time. */
export const COURTESY_MS = 5000;

/**
 * Bounds how much of one kind of work a process does at once. The next turn goes to the token that holds the least,
 * and among equals to the one served longest ago. One token's turns go in order of arrival.
 */
export class Turns {
  private used = 0;
  /** Only tokens that hold or want a turn, the one served last at the end. */
  private readonly parties = new Map<string, Party>();
  /** The last two tokens to get a turn while they held none, the latest first. */
  private newcomers: { token: string; at: number }[] = [];
  private earlier?: Turns;

  constructor(readonly rules: TurnRules) {}

  /** Work that waits there comes here next, so for courtesy it is part of its token's line here. */
  follow(earlier: Turns): void {
    this.earlier = earlier;
  }

  async run<T>(work: () => Promise<T>, options?: TurnOptions): Promise<T> {
    const end = await this.take(options);
    try {
      return await work();
    } finally {
      end();
    }
  }

  /** Waits for the current caller's turn. It rejects with `NoTurn` past `perToken` or `waitSeconds`. */
  take({ signal, weight = 1 }: TurnOptions = {}): Promise<EndTurn> {
    return new Promise((resolve, reject) => {
      const gone = (): Error => new Error(`the wait for ${this.rules.name} was given up`);
      if (signal?.aborted) throw gone();
      this.requireRoom();
      const { token, work } = currentCaller();
      const party = this.partyOf(token);
      let timer: NodeJS.Timeout | undefined = undefined;
      const stopWaiting = (): void => {
        party.waiting.delete(waiter);
        clearTimeout(timer);
        signal?.removeEventListener('abort', onAbort);
      };
      const giveUp = (error: Error): void => {
        stopWaiting();
        reject(error);
        this.tidy(party);
      };
      const onAbort = (): void => giveUp(gone());
      const begin = (): void => {
        stopWaiting();
        resolve(this.begin(party, work, weight));
      };
      const waiter: Waiter = { work, since: Date.now(), weight, begin };
      party.waiting.add(waiter);
      this.serve();
      if (!party.waiting.has(waiter)) return;
      const { waitSeconds } = this.rules;
      if (waitSeconds) timer = setTimeout(() => giveUp(this.tooLong(waitSeconds)), waitSeconds * 1000);
      signal?.addEventListener('abort', onAbort);
    });
  }

  /** Counts work that has begun already, whether or not there is room for it. */
  takeNow(): EndTurn {
    const { token, work } = currentCaller();
    return this.begin(this.partyOf(token), work, 1);
  }

  /** Throws `NoTurn` if the current caller's token is at `perToken`. */
  requireRoom(): void {
    const { perToken = Infinity } = this.rules;
    const party = this.parties.get(currentCaller().token);
    if (!party || party.held.size < perToken) return;
    // Work that has taken this long so far is likely to take as long again.
    const middle = [...party.held][party.held.size >> 1];
    const seconds = Math.min(Math.ceil((Date.now() - (middle?.since ?? 0)) / 1000) || 1, LONGEST_RETRY_SECONDS);
    const what = `The token ${party.token} has too many ${this.rules.name}`;
    const hint = `Try again in ${seconds} s, or give each agent a token of its own: trunkline token create`;
    throw new NoTurn(overLimit('TOKEN_BUSY', what, 'tokenRequests', perToken, hint), seconds);
  }

  shares(): Share[] {
    return [...this.parties.values()].map(({ token, held, waiting }) => ({
      token,
      held: [...held],
      waiting: [...waiting],
    }));
  }

  private partyOf(token: string): Party {
    const party = this.parties.get(token) ?? { token, used: 0, held: new Set(), waiting: new Set() };
    this.parties.set(token, party);
    return party;
  }

  private begin(party: Party, work: string, weight: number): EndTurn {
    const turn = { work, since: Date.now() };
    if (party.used === 0) this.newcomers = [{ token: party.token, at: turn.since }, ...this.newcomersBeside(party)];
    let room = weight;
    const makeRoom = (): void => {
      this.used -= room;
      room = 0;
      this.tidy(party);
    };
    const count = (change: number): void => {
      party.used += change;
      this.parties.delete(party.token);
      this.parties.set(party.token, party);
    };
    const end = (): void => {
      if (!party.held.delete(turn)) return;
      clearTimeout(lapse);
      count(-weight);
      makeRoom();
    };
    const lapse = this.rules.lapseMs === undefined ? undefined : setTimeout(makeRoom, this.rules.lapseMs).unref();
    party.held.add(turn);
    this.used += weight;
    count(weight);
    return end;
  }

  private tidy(party: Party): void {
    if (party.held.size + party.waiting.size === 0) this.parties.delete(party.token);
    this.serve();
  }

  private serve(): void {
    const { atOnce, spare = 0 } = this.rules;
    for (;;) {
      let next: Party | undefined;
      for (const party of this.parties.values()) {
        if (party.waiting.size > 0 && party.used < (next?.used ?? Infinity) && !this.holdsBack(party)) next = party;
      }
      const [waiter] = next?.waiting ?? [];
      if (!next || !waiter || next.used >= 2 * atOnce) return;
      // A turn that is heavier than all the room goes alone.
      if (this.used > 0 && this.used + waiter.weight > atOnce + (next.used === 0 ? spare : 0)) return;
      waiter.begin();
    }
  }

  private newcomersBeside({ token }: Party): Turns['newcomers'] {
    return this.newcomers.filter((one) => one.token !== token).slice(0, 1);
  }

  private holdsBack(party: Party): boolean {
    const { atOnce, courtesyMs = 0 } = this.rules;
    const line = party.waiting.size + (this.earlier?.parties.get(party.token)?.waiting.size ?? 0);
    if (line <= 2 * atOnce || party.used < atOnce / 8) return false;
    return this.newcomersBeside(party).some(({ at }) => Date.now() - at < courtesyMs);
  }

  private tooLong(waitSeconds: number): NoTurn {
    const what = `The request waited too many seconds for its turn among ${this.rules.name}`;
    const hint = `Try again in ${LONGEST_RETRY_SECONDS} s. To see what holds it up: trunkline doctor`;
    return new NoTurn(overLimit('SERVER_BUSY', what, 'turnSeconds', waitSeconds, hint), LONGEST_RETRY_SECONDS);
  }
}
