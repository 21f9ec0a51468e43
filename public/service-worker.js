// Shows pushes, says that they arrived, and opens or declines the request that one names.
// It caches nothing and can approve nothing.
const worker = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));

/** @typedef {{ ticket: string, canDecline: boolean }} Extras */
/** @typedef {{ title: string, body: string, navigate: string, tag: string, silent: boolean, data: Extras }} Push */

/**
 * @param {'arrived' | 'decline'} call
 * @param {Push} push
 * @returns {Promise<boolean>} whether Purser took it
 */
const tell = (call, { data: { ticket } }) =>
  fetch(`/push/${call}`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ ticket }),
  }).then(
    (response) => response.ok,
    () => false,
  );

worker.addEventListener('install', () => void worker.skipWaiting());

worker.addEventListener('push', (event) => {
  /** @type {Push | undefined} */
  const push = event.data?.json().notification;
  if (!push) return;
  const { title, body, tag, silent } = push;
  const actions = push.data.canDecline ? [{ action: 'decline', title: 'Decline' }] : [];
  const options = { body, tag, silent, actions, renotify: !silent, icon: '/icon.png', data: push };
  event.waitUntil(worker.registration.showNotification(title, options).then(() => tell('arrived', push)));
});

worker.addEventListener('notificationclick', (event) => {
  /** @type {Push} */
  const push = event.notification.data;
  event.notification.close();
  // If declining fails, the request's page says why.
  const declined = event.action === 'decline' ? tell('decline', push) : Promise.resolve(false);
  event.waitUntil(declined.then((isDone) => (isDone ? null : worker.clients.openWindow(push.navigate))));
});
