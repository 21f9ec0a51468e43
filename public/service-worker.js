// Shows pushes and opens the request that they name. It caches nothing and can approve nothing.
const worker = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));

worker.addEventListener('install', () => void worker.skipWaiting());

worker.addEventListener('push', (event) => {
  /** @type {{ notification: { title: string, body: string, navigate: string, tag: string } } | undefined} */
  const push = event.data?.json();
  if (!push) return;
  const { title, body, navigate, tag } = push.notification;
  event.waitUntil(
    worker.registration.showNotification(title, { body, tag, icon: '/icon.png', data: navigate }),
  );
});

worker.addEventListener('notificationclick', (event) => {
  event.notification.close();
  event.waitUntil(worker.clients.openWindow(String(event.notification.data)));
});
