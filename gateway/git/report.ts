import type { Context } from 'koa';
import { forBranch } from '../../core/branches';
import { refusalLines, type Refusal } from '../../core/refusal';
import type { Reader } from '../../core/scopes';
import { oneLine, toBytes, type ByteString } from '../../core/text';
import { veilNote, veilRefusal } from '../../core/veil';
import type { Place } from '../../db/queue';
import { FLUSH, section, sideband } from '../../git/pkt-line';
import type { PushRequest } from '../../git/push-request';

const LONGEST_REASON = 400;

/** The answer to a push: messages as it waits, then the status of each ref. */
export class PushReport {
  /** The protected branch that the push proposes to, which its advice is then worded for. */
  branch?: string;
  /** Said at the end, whatever the outcome. */
  lastWords: string[] = [];
  private readonly hasSideband: boolean;
  private lastProgress = '';

  constructor(
    private readonly ctx: Context,
    private readonly request: PushRequest,
    private readonly reader: Reader,
  ) {
    this.hasSideband = request.capabilities.includes('side-band-64k');
  }

  /** Git shows each line after "remote: ". */
  say(...lines: string[]): void {
    const text = lines
      .map((line) => `${forBranch(this.branch, veilNote(this.reader, line)).replace(/\p{Cc}/gu, ' ')}\n`)
      .join('');
    if (this.hasSideband && text !== '') this.write(sideband(2, toBytes(text)));
  }

  /** Shows the place in the queue when it changes. */
  waiting(place: Place | undefined): void {
    let progress = 'waiting for a worker';
    if (place) progress = place.state === 'running' ? 'landing' : `waiting at position ${place.position} in the queue`;
    if (progress !== this.lastProgress) this.say(progress);
    else this.keepAlive();
    this.lastProgress = progress;
  }

  /** Keeps a proxy from timing out. Git reads nothing until it has sent everything. */
  keepAlive(): void {
    if (this.hasSideband && this.ctx.req.complete && !this.ctx.res.writableEnded) this.write(sideband(1, ''));
  }

  /** `actualRef` tells a client that speaks report-status-v2 where its one command really went. */
  accept(actualRef?: ByteString): void {
    const option = actualRef && this.request.capabilities.includes('report-status-v2') && `option refname ${actualRef}`;
    this.finish([...this.request.commands.map(({ ref }) => `ok ${ref}`), ...(option ? [option] : [])]);
  }

  /** Tells the user that nothing was changed. Use it only for a push that did not land and never will. */
  refuse(reason: Refusal): void {
    this.fail(reason, ' Nothing was changed.');
  }

  /** Fails every ref, and promises nothing more than the refusal says. */
  fail(whole: Refusal, assurance = ''): void {
    const reason = veilRefusal(this.reader, whole);
    const [headline, ...advice] = refusalLines(reason);
    this.say(`${headline}${assurance}`, ...advice);
    const brief = this.hasSideband ? reason.code : `${reason.code}: ${reason.message}`;
    const status = toBytes(oneLine(brief).slice(0, LONGEST_REASON));
    this.finish(this.request.commands.map(({ ref }) => `ng ${ref} ${status}`));
  }

  private finish(statuses: ByteString[]): void {
    this.say(...this.lastWords);
    const wanted = this.request.capabilities.some((name) => name.startsWith('report-status'));
    const report = wanted ? section(['unpack ok', ...statuses]) : '';
    this.write(this.hasSideband ? sideband(1, report) + FLUSH : report);
    this.ctx.res.end();
  }

  private write(bytes: ByteString): void {
    if (!this.ctx.headerSent) this.ctx.status = 200;
    this.ctx.respond = false;
    this.ctx.res.write(bytes, 'latin1');
  }
}
