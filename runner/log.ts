const HEAD_BYTES = 1024 * 1024;
const TAIL_BYTES = 256 * 1024;
const SEND_EVERY_MS = 250;
const NEWLINE = 0x0a;

/** The nearest place at or before `index` that is not inside a UTF-8 character. */
function characterStart(bytes: Buffer, index: number): number {
  while (index > 0 && ((bytes[index] ?? 0) & 0xc0) === 0x80) index--;
  return index;
}

/** A run's output on its way to the server. The start is sent as it comes, and of the rest only the end is kept. */
export class RunLog {
  private unsent = '';
  private headRoom = HEAD_BYTES;
  private headEndsLine = true;
  private tail: Buffer[] = [];
  private tailBytes = 0;
  private leftOutBytes = 0;
  private parts = 0;
  private sending?: Promise<void>;
  private readonly timer = setInterval(() => this.sendSome(), SEND_EVERY_MS);

  /** `send` never rejects. Parts are numbered from 0, and sent one at a time. */
  constructor(private readonly send: (part: number, text: string) => Promise<void>) {}

  write(text: string): void {
    const bytes = Buffer.from(text);
    const fitting = characterStart(bytes, Math.min(bytes.length, this.headRoom));
    if (fitting > 0) this.headEndsLine = bytes[fitting - 1] === NEWLINE;
    this.unsent += bytes.toString('utf8', 0, fitting);
    this.headRoom -= fitting;
    if (fitting === bytes.length) return;
    this.headRoom = 0;
    this.tail.push(bytes.subarray(fitting));
    this.tailBytes += bytes.length - fitting;
    if (this.tailBytes > 2 * TAIL_BYTES) this.trimTail();
  }

  /** Sends all that is left. */
  async end(): Promise<void> {
    clearInterval(this.timer);
    await this.sending;
    this.trimTail();
    const gap = `${this.headEndsLine ? '' : '\n'}[${this.leftOutBytes} bytes of output were left out here]\n`;
    const rest = this.unsent + (this.leftOutBytes > 0 ? gap : '') + Buffer.concat(this.tail).toString();
    if (rest !== '') await this.send(this.parts++, rest);
  }

  private trimTail(): void {
    const bytes = Buffer.concat(this.tail);
    const start = characterStart(bytes, Math.max(0, bytes.length - TAIL_BYTES));
    this.tail = [bytes.subarray(start)];
    this.tailBytes -= start;
    this.leftOutBytes += start;
  }

  /** Sends whole lines if there are any, so that no control sequence is cut in two. */
  private sendSome(): void {
    if (this.sending || this.unsent === '') return;
    const text = this.unsent.slice(0, this.unsent.lastIndexOf('\n') + 1) || this.unsent;
    this.unsent = this.unsent.slice(text.length);
    this.sending = this.send(this.parts++, text).finally(() => (this.sending = undefined));
  }
}
