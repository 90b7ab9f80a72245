/** The stream ended in the middle of something. */
export class TruncatedError extends Error {}

/** Reads exact amounts from a stream, holding no more than it was asked for and one chunk. */
export class ByteReader {
  private readonly chunks: AsyncIterator<Buffer>;
  private held: Buffer = Buffer.alloc(0);

  constructor(source: AsyncIterable<Buffer>) {
    this.chunks = source[Symbol.asyncIterator]();
  }

  /** Gives fewer bytes only at the end of the stream. */
  async readUpTo(length: number): Promise<Buffer> {
    if (this.held.length < length) {
      const parts = [this.held];
      for (let size = this.held.length; size < length;) {
        const chunk = await this.chunks.next();
        if (chunk.done) break;
        parts.push(chunk.value);
        size += chunk.value.length;
      }
      this.held = Buffer.concat(parts);
    }
    const taken = this.held.subarray(0, length);
    this.held = this.held.subarray(length);
    return taken;
  }

  async read(length: number): Promise<Buffer> {
    const bytes = await this.readUpTo(length);
    if (bytes.length < length) throw new TruncatedError('the stream ended early');
    return bytes;
  }

  /** For short lines from a trusted program: it has no bound. */
  async readLine(): Promise<string> {
    let line = '';
    for (;;) {
      const end = this.held.indexOf('\n');
      if (end >= 0) return line + (await this.read(end + 1)).toString('latin1', 0, end);
      const bytes = (await this.read(this.held.length || 1)).toString('latin1');
      if (bytes === '\n') return line;
      line += bytes;
    }
  }

  /** All that is left. Leaving the loop early does not close the stream. */
  async *rest(): AsyncGenerator<Buffer> {
    if (this.held.length > 0) yield await this.read(this.held.length);
    for (let chunk = await this.chunks.next(); !chunk.done; chunk = await this.chunks.next()) yield chunk.value;
  }
}
