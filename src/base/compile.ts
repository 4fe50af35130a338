/**
 * Runs generated code, which sees the keys of `scope` as constants, and gives what it returns. Gives `undefined` where the
 * host forbids that, as under `--disallow-code-generation-from-strings`, so every caller needs a slower way as well.
 * Users' text may enter `body` only as JSON strings.
 */
export function compile<T>(body: string, scope: Readonly<Record<string, unknown>>): T | undefined {
  try {
    // Constants, unlike parameters, let V8 inline the functions that they hold.
    // oxlint-disable-next-line typescript/no-implied-eval
    return new Function('scope', `const { ${Object.keys(scope).join(', ')} } = scope; ${body}`)(scope);
  } catch (error) {
    if ((error as Error).name === 'EvalError') return undefined;
    throw error;
  }
}
