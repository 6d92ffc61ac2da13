// Reads JSON so that a 64-bit id keeps all its digits, also when it is written again.

/**
 * @param {string} _key
 * @param {unknown} value
 * @param {{source?: string}} [context]
 */
function keepDigits(_key, value, context) {
  const source = context?.source ?? "";
  return !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? JSON.rawJSON?.(source) ?? value : value;
}

/**
 * @param {string} json
 * @returns {Json}
 */
export const parseJson = json => JSON.parse(json, /(^|[[:,])\s*-?\d{16}/.test(json) ? keepDigits : undefined);

/**
 * Whether it is a list or a map.
 * @param {Json} value
 */
export const hasParts = value => typeof value === "object" && value !== null && !JSON.isRawJSON?.(value);
