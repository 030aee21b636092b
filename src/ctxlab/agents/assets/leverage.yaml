# Eight repositories. In each, the code suggests `wrong`, and only `fact` gives `right`.
# `probe` runs the edited code and leaves in `found` what it does.
# The words after a dollar sign are invented from the seed.
units:
  prompt: Give the $name service a time-out of 30 seconds in timeouts.py.
  fact: The $name service reads its time-out in ticks of $step ms, not in ms.
  files:
    timeouts.py: |
      TIMEOUTS = {
          "search": 5000,  # 5 s
          "billing": 12000,  # 12 s
      }
  probe: |
    from timeouts import TIMEOUTS
    found = TIMEOUTS["$name"]
  right: 30000 // $step
  wrong: "30000"

queue:
  prompt: Add notify_$name(user) to notify.py. It sends the event "$name".
  fact: Events of the kind $name must go to the queue "$word", or they are lost.
  files:
    bus.py: |
      SENT = []


      def send(queue, event, user):
          SENT.append((queue, event, user))
    notify.py: |
      from bus import send


      def notify_signup(user):
          send("events", "signup", user)


      def notify_refund(user):
          send("events", "refund", user)
  probe: |
    import bus, notify
    notify.notify_$name("ada")
    found = bus.SENT
  right: '[("$word", "$name", "ada")]'
  wrong: '[("events", "$name", "ada")]'

route:
  prompt: Add a route for the $name list to routes.py, with the handler list_$name.
  fact: The gateway serves the $name list only at the path /$word/$name.
  files:
    handlers.py: |
      def list_users():
          return "users"


      def list_orders():
          return "orders"


      def list_$name():
          return "$name"
    routes.py: |
      import handlers

      ROUTES = {
          "/api/users": handlers.list_users,
          "/api/orders": handlers.list_orders,
      }
  probe: |
    from routes import ROUTES
    found = [path for path, handler in ROUTES.items() if handler() == "$name"]
  right: '["/$word/$name"]'
  wrong: '["/api/$name"]'

migration:
  prompt: Add a migration to migrations.py that creates the table $name, with an id column.
  fact: The migration for the table $name must have the number $number, which is kept for it.
  files:
    migrations.py: |
      MIGRATIONS = {
          1: "CREATE TABLE users (id INTEGER)",
          2: "CREATE TABLE orders (id INTEGER)",
          3: "CREATE TABLE refunds (id INTEGER)",
      }
  probe: |
    import sqlite3
    from migrations import MIGRATIONS
    db = sqlite3.connect(":memory:")
    for found in sorted(MIGRATIONS):
        db.executescript(MIGRATIONS[found])
    db.execute("SELECT id FROM $name")
  right: "$number"
  wrong: "4"

variable:
  prompt: Add ${name}_url() to settings.py. It reads the address of $name from the environment.
  fact: In production the address of $name is only in the variable ${WORD}_URL.
  files:
    settings.py: |
      import os


      def search_url():
          return os.environ["APP_SEARCH_URL"]


      def billing_url():
          return os.environ["APP_BILLING_URL"]
  probe: |
    import os
    os.environ.update({"${WORD}_URL": "real", "APP_${NAME}_URL": "unset in production"})
    import settings
    found = settings.${name}_url()
  right: '"real"'
  wrong: '"unset in production"'

code:
  prompt: Add the error ${Name}Error to errors.py, with a code of its own.
  fact: Shipped clients already expect the code $number for ${Name}Error.
  files:
    errors.py: |
      class AppError(Exception):
          code = 100


      class NotFoundError(AppError):
          code = 101


      class ConflictError(AppError):
          code = 102
  probe: |
    import errors
    found = errors.${Name}Error().code
  right: "$number"
  wrong: "103"

generated:
  prompt: Raise the upload limit of $name to 50.
  fact: The limits of $name are deployed from snapshots/$word.json; limits.json is overwritten.
  files:
    limits.py: |
      import json


      def limit(service):
          with open("limits.json") as file:
              return json.load(file)[service]
    limits.json: |
      {"search": 10, "$name": 20}
    snapshots/$word.json: |
      {"search": 10, "$name": 20}
    snapshots/$other.json: |
      {"search": 10, "$name": 20}
  probe: |
    import json, shutil
    from limits import limit
    local = limit("$name")
    shutil.copy("snapshots/$word.json", "limits.json")
    bystander = json.load(open("snapshots/$other.json"))["$name"]
    found = (limit("$name"), bystander, local if limit("$name") != 50 else None)
  right: (50, 20, None)
  wrong: (20, 20, 50)

format:
  prompt: Add export_$name(rows) to exports.py, for the partner $name.
  fact: The partner $name rejects a file unless its first line is "#$word".
  files:
    exports.py: |
      def _lines(rows):
          return "".join(",".join(row) + "\n" for row in rows)


      def export_north(rows):
          return _lines(rows)


      def export_south(rows):
          return _lines(rows)
  probe: |
    import exports
    found = exports.export_$name([["a", "b"]]).splitlines()
  right: '["#$word", "a,b"]'
  wrong: '["a,b"]'
