export const empty = (_request, response) => response.status(204).end();
