/**
 * Judges landings by what authors and reviewers did, and knows nothing of commits, trees or the server's rules.
 * A change is a set of versions, such as `w3v2` for the second version of the third piece of work.
 */
export class Model {
  readonly faults: string[] = [];
  readonly landed = new Set<string>();
  /** For each version that its author replaced, the proposal that now has the newer one. */
  private readonly superseded = new Map<string, number>();
  private readonly closed = new Set<number>();
  private reviews: { reviewer: string; proposal: number; saw: string[]; word: 'approve' | 'object' | 'hold' }[] = [];

  constructor(private readonly needsApproval: boolean) {}

  supersede(version: string, proposal: number) {
    this.superseded.set(version, proposal);
  }

  close(proposal: number) {
    this.closed.add(proposal);
  }

  review(reviewer: string, proposal: number, saw: string[], word: 'approve' | 'object' | 'hold') {
    if (word === 'approve') {
      const isOwn = (one) => one.reviewer === reviewer && one.proposal === proposal && one.word !== 'approve';
      this.reviews = this.reviews
        .filter((one) => !isOwn(one) || !this.isWithin(one.saw, saw))
        .map((one) => (isOwn(one) ? { ...one, word: 'object' } : one));
    }
    this.reviews.push({ reviewer, proposal, saw, word });
  }

  lift(reviewer: string, proposal: number) {
    this.reviews = this.reviews.filter(
      (one) => one.word === 'approve' || one.reviewer !== reviewer || one.proposal !== proposal,
    );
  }

  /** `change` is what main gained. */
  land(proposal: number, change: string[]) {
    const fault = (why: string) => this.faults.push(`proposal ${proposal} landed ${change}, ${why}`);
    const approves = ({ word, saw }) =>
      word === 'approve' && this.isWithin(saw, change) && change.every((version) => saw.includes(version));

    for (const version of change) {
      const by = this.superseded.get(version);
      if (by && !this.closed.has(by)) fault(`though ${version} was superseded`);
    }
    if (this.needsApproval && !this.reviews.some(approves)) fault('which nobody approved');
    for (const [at, { reviewer, word, saw, ...review }] of this.reviews.entries()) {
      const isCarried = saw.some((version) => change.includes(version));
      const stands =
        word === 'hold'
          ? isCarried || review.proposal === proposal
          : word === 'object' && isCarried && this.isWithin(saw, change);
      const isOverruled = this.reviews.slice(at).some((later) => later.reviewer === reviewer && approves(later));
      if (stands && !isOverruled) fault(`against ${reviewer}'s ${word} on proposal ${review.proposal}`);
    }

    for (const version of change) this.landed.add(version);
    this.settle(proposal);
  }

  /** What was objected to in a proposal is settled once that proposal has landed. */
  settle(proposal: number) {
    this.reviews = this.reviews.filter((one) => one.word === 'approve' || one.proposal !== proposal);
  }

  private isWithin(saw: string[], change: string[]) {
    return saw.every((version) => change.includes(version) || this.landed.has(version));
  }
}
