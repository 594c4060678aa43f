// Remembers a setting. A browser that blocks site data throws, and then it lasts as long as the page.

export function remembered(area, name) {
  const key = `sagerec.${name}`;
  let value = attempt(() => window[area].getItem(key));
  return {
    get: () => value,
    set(next) {
      value = next;
      attempt(() => (next === null ? window[area].removeItem(key) : window[area].setItem(key, next)));
    },
  };
}

function attempt(action) {
  try {
    return action();
  } catch {
    return null;
  }
}
