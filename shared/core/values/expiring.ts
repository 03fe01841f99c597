const MOST_ENTRIES = 1000;

/** A small in-memory cache with expiry, for things such as tokens. Any entry may be evicted early. */
export class Expiring<T> {
  private readonly entries = new Map<string, { value: T; untilMs: number }>();

  get(key: string): T | undefined {
    const entry = this.entries.get(key);
    return entry && Date.now() < entry.untilMs ? entry.value : undefined;
  }

  set(key: string, value: T, forMs: number): T {
    this.entries.delete(key);
    this.entries.set(key, { value, untilMs: Date.now() + forMs });
    const [oldest = key] = this.entries.keys();
    if (this.entries.size > MOST_ENTRIES) this.entries.delete(oldest);
    return value;
  }

  forget(key: string): void {
    this.entries.delete(key);
  }
}
