/** Made from `../page` by `scripts/live-page.js`. */
declare module 'virtual:live-page' {
  /** The page as one document, so that it works under any path. */
  export const html: string;
  /** A content security policy that lets nothing else load or run. */
  export const policy: string;
}
