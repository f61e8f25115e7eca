// The filters and the view are kept in the address, so that a reload or a bookmark has them.

export const recall = (name) => new URLSearchParams(location.search).get(name) ?? "";

export function remember(values) {
  const address = new URL(location);
  for (const [name, value] of Object.entries(values)) {
    if (value) address.searchParams.set(name, value);
    else address.searchParams.delete(name);
  }
  history.replaceState(null, "", address);
}
