/** Small parts of sentences. */

/** "a, b and c" */
export function listed(items: string[]): string {
  return new Intl.ListFormat("en-GB").format(items);
}
