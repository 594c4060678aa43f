// Gives each point the colour of one of its genres.

const COLOURS = 10; // styles/map.css defines as many

/**
 * An item's rarest genre says most about it, so the genres that are the rarest most often get the colours.
 * Returns one group for each, then one whose genre is null for all other points.
 */
export function colourGroups(points) {
  const sizes = tally(points.flatMap((point) => point.genres));
  const rarest = (genres) =>
    genres.reduce((best, genre) => (sizes.get(best) <= sizes.get(genre) ? best : genre), null);
  const votes = tally(points.map((point) => rarest(point.genres)).filter((genre) => genre !== null));
  const coloured = [...votes.keys()].sort((a, b) => votes.get(b) - votes.get(a)).slice(0, COLOURS);
  const groups = Map.groupBy(points, (point) =>
    rarest(point.genres.filter((genre) => coloured.includes(genre))),
  );
  return [...coloured, null]
    .map((genre, place) => ({
      genre,
      colour: `var(--genre-${genre === null ? "other" : place})`,
      points: groups.get(genre),
    }))
    .filter((group) => group.points);
}

function tally(values) {
  const counts = new Map();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  return counts;
}
