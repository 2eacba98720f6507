openapi: 3.1.0
info:
  title: Headcount
  version: 0.2.0
  description: >-
    Distinct counts on a live stream. A parameter is the flag of that name of the matching
    `headcount` command, and an unknown one is refused. http.md is the manual.
  license: {name: Apache-2.0, identifier: Apache-2.0}
servers:
  - url: http://127.0.0.1:8411
    description: The address that `headcountd --http-listen` was given

paths:
  /v1/counters:
    get:
      operationId: list
      summary: List the counters, in order of name
      security: [{token: [read]}, {}]
      parameters:
        - $ref: "#/components/parameters/output"
      responses:
        "200":
          description: The counters
          content:
            text/csv: {schema: {type: string}}
            application/json:
              schema:
                type: object
                required: [rows]
                additionalProperties: false
                properties:
                  rows:
                    type: array
                    items: {$ref: "#/components/schemas/Counter", unevaluatedProperties: false}
        default: {$ref: "#/components/responses/Refusal"}

  /v1/counters/{name}:
    get:
      operationId: describe
      summary: Show a counter's schema, and where its bytes go
      security: [{token: [read]}, {}]
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/output"
      responses:
        "200":
          description: The counter. JSON takes a scan for each dimension, and CSV none
          content:
            text/csv: {schema: {type: string}}
            application/json:
              schema:
                $ref: "#/components/schemas/Counter"
                required: [tiers, dimensions]
                unevaluatedProperties: false
                properties:
                  tiers: {type: array, items: {$ref: "#/components/schemas/Tier"}}
                  dimensions: {type: array, items: {$ref: "#/components/schemas/Dimension"}}
        default: {$ref: "#/components/responses/Refusal"}
    post:
      operationId: create
      summary: Create a counter
      description: It takes no body. Creating it again with the same schema changes nothing.
      security: [{token: [admin]}, {}]
      parameters:
        - $ref: "#/components/parameters/name"
        - name: by
          in: query
          description: Dimensions, as NAME or NAME:int, with commas between them
          schema: {type: string}
          example: country,campaign:int
        - name: key-type
          in: query
          schema: {type: string, enum: [string, int, uuid, ip], default: string}
          example: string
        - name: window
          in: query
          description: The finest time that a query can tell apart. Without it, no times are kept
          schema: {type: string}
          example: 1h
        - name: value-decimals
          in: query
          description: Keeps sum, min and max with this many decimals
          schema: {type: integer, minimum: 0, maximum: 18}
          example: 2
        - name: precision
          in: query
          schema: {type: integer, minimum: 4, maximum: 18, default: 14}
          example: 12
        - name: retain
          in: query
          description: Removes a window once its end is this old
          schema: {type: string, default: forever}
          example: 90d
        - name: rollup
          in: query
          description: Widens old windows for good
          schema: {type: array, items: {type: string}}
          example: [1d after 7d]
        - name: rollup-tz
          in: query
          description: The IANA zone of the roll-ups' days
          schema: {type: string}
          example: Europe/Oslo
        - name: memory-limit
          in: query
          description: Of its hot tables and cache. 0 for none
          schema: {type: string}
          example: 1GiB
        - name: disk-limit
          in: query
          description: Refuses events once its segments take this. By default the memory limit
          schema: {type: string}
          example: 20GiB
        - $ref: "#/components/parameters/output"
      responses:
        "200":
          description: The counter
          content:
            text/csv: {schema: {type: string}}
            application/json:
              schema:
                $ref: "#/components/schemas/Counter"
                unevaluatedProperties: false
                properties:
                  remark: {type: string, description: It was there already with other settings}
        default: {$ref: "#/components/responses/Refusal"}

  /v1/counters/{name}/events:
    post:
      operationId: ingest
      summary: Count a body's rows, all or none
      security: [{token: [write]}, {}]
      parameters:
        - $ref: "#/components/parameters/name"
        - name: Idempotency-Key
          in: header
          description: >-
            For an hour, the same rows under this key are a repeat, and other rows are refused.
            Without it, a body with `time` is known by its hash.
          schema: {type: string, maxLength: 256}
          example: 8e03978e-40d5-43e8-bc93-6894a57f9324
        - name: Content-Encoding
          in: header
          description: Only snappy must be named. Gzip, zstd and bzip2 are known by their content
          schema: {type: string, enum: [identity, gzip, x-gzip, zstd, snappy]}
          example: identity
        - name: key
          in: query
          description: The key's field, or several with commas. Required unless `format` is lines
          schema: {type: string}
          example: user
        - name: key-else
          in: query
          description: The key's field in rows that lack the first
          schema: {type: string}
          example: device
        - name: label
          in: query
          description: DIM=FIELD, if the field has another name than the dimension
          schema: {type: array, items: {type: string}}
          example: [country=geo.country]
        - name: set
          in: query
          description: DIM=TEXT, the label of every row
          schema: {type: array, items: {type: string}}
          example: [campaign=7]
        - name: only
          in: query
          description: FIELD=TEXT, which a row must have. With one field twice, either will do
          schema: {type: array, items: {type: string}}
          example: [type=page, type=screen]
        - name: time
          in: query
          description: The time's field, or DATE,TIME. By default rows get the server's time
          schema: {type: string}
          example: at
        - name: tz
          in: query
          description: The IANA zone of times with no offset
          schema: {type: string}
          example: Europe/Oslo
        - name: time-unit
          in: query
          description: For times that are numbers since the Unix epoch
          schema: {type: string, enum: [s, ms, us, ns]}
          example: s
        - name: time-format
          in: query
          description: As for strptime
          schema: {type: string}
          example: "%d/%m/%Y %H:%M"
        - name: value
          in: query
          description: The value's field
          schema: {type: string}
          example: amount
        - name: round
          in: query
          description: Rounds values to the counter's decimals
          schema: {type: boolean}
          example: true
        - name: decimal-comma
          in: query
          description: Values are written like 1234,5
          schema: {type: boolean}
          example: true
        - name: "null"
          in: query
          description: Text that stands for a missing field
          schema: {type: array, items: {type: string}}
          example: [NA]
        - name: format
          in: query
          description: By default from the Content-Type and the first character. jsonl is any JSON
          schema: {type: string, enum: [auto, csv, tsv, jsonl, lines]}
          example: csv
        - name: delimiter
          in: query
          description: One character, or tab
          schema: {type: string}
          example: ","
        - name: quote
          in: query
          description: none, if quotes are ordinary text
          schema: {type: string, enum: ['"', none]}
          example: '"'
        - name: escape
          in: query
          description: A backslash, if that escapes a quote within quotes
          schema: {type: string}
          example: \
        - name: columns
          in: query
          description: Their names, if there is no header
          schema: {type: string}
          example: user,country,campaign
        - name: comment
          in: query
          description: What comment lines start with
          schema: {type: string}
          example: "#"
        - name: skip-bad-rows
          in: query
          description: Reports bad rows, and counts the others
          schema: {type: boolean}
          example: true
        - $ref: "#/components/parameters/output"
      requestBody:
        required: true
        description: At most 16 MiB, both as sent and inflated, and 1,048,576 rows
        content:
          application/x-ndjson:
            schema: {type: string}
            example: |
              {"user": "ann", "country": "NO", "campaign": 7}
          application/json:
            schema:
              oneOf: [{type: array, items: {type: object}}, {type: object}]
            example: [{user: ann, country: "NO", campaign: 7}]
          text/csv:
            schema: {type: string}
            example: |
              user,country,campaign
              ann,NO,7
          text/tab-separated-values:
            schema: {type: string}
            example: "user\tcountry\tcampaign\nann\tNO\t7\n"
      responses:
        "200":
          description: The rows are visible to queries, and on disk
          content:
            text/csv: {schema: {type: string}}
            application/json: {schema: {$ref: "#/components/schemas/Report"}}
        default: {$ref: "#/components/responses/Refusal"}

  /v1/counters/{names}/count:
    get:
      operationId: count
      summary: Count distinct keys; of up to 64 counters, their union
      security: [{token: [read]}, {}]
      parameters:
        - $ref: "#/components/parameters/names"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/match"
        - $ref: "#/components/parameters/between"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/last"
        - $ref: "#/components/parameters/snap"
        - $ref: "#/components/parameters/tz"
        - $ref: "#/components/parameters/by"
        - $ref: "#/components/parameters/every"
        - name: rolling
          in: query
          description: Each row covers this much, up to the end of its step
          schema: {type: string}
          example: 7d
        - name: cumulative
          in: query
          description: Each row covers all steps before it too
          schema: {type: boolean}
          example: true
        - name: top
          in: query
          description: Only so many of the greatest groups of each step
          schema: {type: integer, minimum: 1}
          example: 10
        - name: measure
          in: query
          description: What `top` ranks by
          schema: {type: string, enum: [distinct, events, sum]}
          example: events
        - name: at-least
          in: query
          description: Only rows with this many distinct keys
          schema: {type: integer, minimum: 0}
          example: 1
        - name: limit
          in: query
          description: Stops after this many rows
          schema: {type: integer, minimum: 1}
          example: 100
        - $ref: "#/components/parameters/output"
      responses:
        "200":
          description: A row for each step and group
          content:
            text/csv: {schema: {type: string}}
            application/json:
              schema:
                $ref: "#/components/schemas/Answer"
                properties:
                  rows: {type: array, items: {$ref: "#/components/schemas/CountRow"}}
        default: {$ref: "#/components/responses/Refusal"}

  /v1/counters/{names}/overlap:
    get:
      operationId: overlap
      summary: What two selections share; with two counters, a is of the first
      security: [{token: [read]}, {}]
      parameters:
        - $ref: "#/components/parameters/names"
        - $ref: "#/components/parameters/a"
        - $ref: "#/components/parameters/b"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/match"
        - $ref: "#/components/parameters/between"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/last"
        - $ref: "#/components/parameters/snap"
        - $ref: "#/components/parameters/tz"
        - $ref: "#/components/parameters/by"
        - $ref: "#/components/parameters/every"
        - name: step-both
          in: query
          description: With `every`, steps through a as well as b
          schema: {type: boolean}
          example: true
        - $ref: "#/components/parameters/output"
      responses:
        "200":
          description: A row for each step and group
          content:
            text/csv: {schema: {type: string}}
            application/json:
              schema:
                $ref: "#/components/schemas/Answer"
                properties:
                  rows: {type: array, items: {$ref: "#/components/schemas/OverlapRow"}}
        default: {$ref: "#/components/responses/Refusal"}

  /v1/counters/{names}/cohorts:
    get:
      operationId: cohorts
      summary: How many of each step's keys come back; with two counters, in the second
      security: [{token: [read]}, {}]
      parameters:
        - $ref: "#/components/parameters/names"
        - $ref: "#/components/parameters/a"
        - $ref: "#/components/parameters/b"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/match"
        - $ref: "#/components/parameters/between"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/last"
        - $ref: "#/components/parameters/snap"
        - $ref: "#/components/parameters/tz"
        - $ref: "#/components/parameters/by"
        - name: every
          in: query
          required: true
          description: A step, such as 1d, 1w or 1mo
          schema: {type: string}
          example: 1w
        - name: periods
          in: query
          description: Follows a cohort for at most so many steps after its own
          schema: {type: integer, minimum: 0}
          example: 4
        - $ref: "#/components/parameters/output"
      responses:
        "200":
          description: A row for each cohort, age and group
          content:
            text/csv: {schema: {type: string}}
            application/json:
              schema:
                $ref: "#/components/schemas/Answer"
                properties:
                  rows: {type: array, items: {$ref: "#/components/schemas/CohortRow"}}
        default: {$ref: "#/components/responses/Refusal"}

  /v1/counters/{names}/distribution:
    get:
      operationId: distribution
      summary: How distinct counts are spread over groups
      security: [{token: [read]}, {}]
      parameters:
        - $ref: "#/components/parameters/names"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/match"
        - $ref: "#/components/parameters/between"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/last"
        - $ref: "#/components/parameters/snap"
        - $ref: "#/components/parameters/tz"
        - name: by
          in: query
          required: true
          description: The dimensions that make the groups, with commas between them
          schema: {type: string}
          example: country
        - name: quantiles
          in: query
          schema: {type: string, default: "0,0.5,0.9,0.99,1"}
          example: 0.5,0.999
        - $ref: "#/components/parameters/output"
      responses:
        "200":
          description: One row. CSV has a row for each bin
          content:
            text/csv: {schema: {type: string}}
            application/json:
              schema:
                $ref: "#/components/schemas/Answer"
                properties:
                  rows: {type: array, items: {$ref: "#/components/schemas/DistributionRow"}}
        default: {$ref: "#/components/responses/Refusal"}

  /v1/counters/{names}/export:
    get:
      operationId: export
      summary: A selection as Apache DataSketches HLL sketches
      security: [{token: [read]}, {}]
      parameters:
        - $ref: "#/components/parameters/names"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/match"
        - $ref: "#/components/parameters/between"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/last"
        - $ref: "#/components/parameters/snap"
        - $ref: "#/components/parameters/tz"
        - $ref: "#/components/parameters/by"
        - $ref: "#/components/parameters/every"
        - $ref: "#/components/parameters/output"
      responses:
        "200":
          description: A row for each step and group that has cells; with neither, one row
          content:
            text/csv: {schema: {type: string}}
            application/json:
              schema:
                $ref: "#/components/schemas/Answer"
                properties:
                  rows: {type: array, items: {$ref: "#/components/schemas/ExportRow"}}
        default: {$ref: "#/components/responses/Refusal"}

  /api/v1/read:
    post:
      operationId: remoteRead
      summary: Prometheus's remote read
      security: [{token: [read]}, {}]
      parameters:
        - name: lookback
          in: query
          description: Prometheus's --query.lookback-delta
          schema: {type: string, default: 5m}
          example: 10m
      requestBody:
        required: true
        description: A prometheus.ReadRequest, as one block of Snappy
        content:
          application/x-protobuf: {}
      responses:
        "200":
          description: A prometheus.ReadResponse, as one block of Snappy
          content:
            application/x-protobuf: {}
        default: {$ref: "#/components/responses/Refusal"}

components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: >-
        Needed if the server has --tokens. An operation names its least role: read, write or admin.

  parameters:
    name:
      name: name
      in: path
      required: true
      description: A counter
      schema: {type: string, pattern: "^[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}$"}
      example: visits
    names:
      name: names
      in: path
      required: true
      description: Counters, with commas between them
      schema: {type: array, minItems: 1, maxItems: 64, items: {type: string}}
      example: [visits]
    output:
      name: output
      in: query
      description: By default csv if the Accept header starts with text/csv, and otherwise json
      schema: {type: string, enum: [json, csv]}
      example: csv
    where:
      name: where
      in: query
      description: DIM=V or DIM!=V. One DIM twice means either, and DIM= is the null label
      schema: {type: array, items: {type: string}}
      example: [country=NO, country=SE]
    match:
      name: match
      in: query
      description: DIM=REGEX or DIM!=REGEX, in RE2's syntax, for the whole label
      schema: {type: array, items: {type: string}}
      example: [country=N.+]
    between:
      name: between
      in: query
      description: DIM=LOW..HIGH or DIM!=LOW..HIGH, ends included. One may be left out
      schema: {type: array, items: {type: string}}
      example: [campaign=1..9]
    from:
      name: from
      in: query
      description: The first time, in RFC 3339, or a date and time in `tz`
      schema: {type: string}
      example: "2024-03-10"
    to:
      name: to
      in: query
      description: The first time that is left out
      schema: {type: string}
      example: "2024-03-12T00:00:00+01:00"
    last:
      name: last
      in: query
      description: Whole windows of this total length, ending with the current one
      schema: {type: string}
      example: 24h
    snap:
      name: snap
      in: query
      description: Widens `from` and `to` to whole windows. Without it, cutting one is refused
      schema: {type: string, enum: [outward]}
      example: outward
    tz:
      name: tz
      in: query
      description: The IANA zone of steps, of the reply and of times with no offset
      schema: {type: string, default: UTC}
      example: Europe/Oslo
    by:
      name: by
      in: query
      description: Dimensions to group by, with commas between them
      schema: {type: string}
      example: country,campaign
    every:
      name: every
      in: query
      description: A step, such as 15m, 6h, 1d, 1w, 1mo or 1y
      schema: {type: string}
      example: 1d
    a:
      name: a
      in: query
      description: The first side's own selection, as flags
      schema: {type: string}
      example: --where country=NO
    b:
      name: b
      in: query
      description: The second side's
      schema: {type: string}
      example: --where country=SE
  responses:
    Refusal:
      description: Send it again after 408, 429 and 503. http.md lists the statuses
      headers:
        Retry-After: {description: With 429 and 503, schema: {type: integer}}
      content:
        application/json:
          schema:
            type: object
            required: [error, code]
            additionalProperties: false
            properties:
              error: {type: string}
              code: {type: string, description: The name of a gRPC status code}

  schemas:
    Number: {type: integer, minimum: 0}
    Time: {type: string, format: date-time}
    OpenTime: {type: [string, "null"], format: date-time}
    Decimal:
      type: [string, "null"]
      pattern: ^-?[0-9]+(\.[0-9]+)?$
      description: Text, so that no reader rounds it. Null if no event had a value
    Label:
      description: Text, the number of an int dimension, the null label, or bytes that are not UTF-8
      oneOf:
        - type: [string, integer, "null"]
        - type: object
          required: [base64]
          additionalProperties: false
          properties:
            base64: {type: string, contentEncoding: base64}
    Estimate:
      type: object
      description: A distinct count and its 95% interval
      required: [distinct, lower, upper, exact]
      properties:
        distinct: {$ref: "#/components/schemas/Number"}
        lower: {$ref: "#/components/schemas/Number"}
        upper: {$ref: "#/components/schemas/Number"}
        exact: {type: boolean}

    Answer:
      type: object
      required: [rows]
      additionalProperties: false
      properties:
        rows: {type: array}
        from: {$ref: "#/components/schemas/Time", description: The start of the range read}
        to: {$ref: "#/components/schemas/Time", description: Its end. An open end is absent}
        remark: {type: string, description: A hint at why nothing was selected}
    Row:
      type: object
      properties:
        group: {type: object, additionalProperties: {$ref: "#/components/schemas/Label"}}
        start: {$ref: "#/components/schemas/Time", description: Of its step}
        from: {$ref: "#/components/schemas/OpenTime", description: With `last` or `snap`}
        to: {$ref: "#/components/schemas/OpenTime"}
        open: {const: true, description: It includes a window that has not ended}
        past_retention: {const: true, description: It reaches back to expired windows}
        incomplete_totals: {const: true, description: It includes an import}
    CountRow:
      allOf: [{$ref: "#/components/schemas/Row"}, {$ref: "#/components/schemas/Estimate"}]
      required: [events]
      unevaluatedProperties: false
      properties:
        events: {$ref: "#/components/schemas/Number"}
        sum: {$ref: "#/components/schemas/Decimal"}
        min: {$ref: "#/components/schemas/Decimal"}
        max: {$ref: "#/components/schemas/Decimal"}
        new: {$ref: "#/components/schemas/Estimate"}
        returning: {$ref: "#/components/schemas/Estimate"}
    OverlapRow:
      $ref: "#/components/schemas/Row"
      required: [a, b, both, only_a, only_b, either, jaccard]
      unevaluatedProperties: false
      properties:
        a: {$ref: "#/components/schemas/Estimate"}
        b: {$ref: "#/components/schemas/Estimate"}
        both: {$ref: "#/components/schemas/Estimate"}
        only_a: {$ref: "#/components/schemas/Estimate"}
        only_b: {$ref: "#/components/schemas/Estimate"}
        either: {$ref: "#/components/schemas/Estimate"}
        jaccard: {type: number, minimum: 0, maximum: 1}
    CohortRow:
      $ref: "#/components/schemas/Row"
      required: [cohort, age, start, size, retained, rate, rate_lower, rate_upper]
      unevaluatedProperties: false
      properties:
        cohort: {$ref: "#/components/schemas/Time"}
        age: {$ref: "#/components/schemas/Number", description: In steps}
        size: {$ref: "#/components/schemas/Estimate"}
        retained: {$ref: "#/components/schemas/Estimate"}
        rate: {type: number, minimum: 0, maximum: 1}
        rate_lower: {type: number, minimum: 0, maximum: 1}
        rate_upper: {type: number, minimum: 0, maximum: 1}
    DistributionRow:
      $ref: "#/components/schemas/Row"
      required: [groups, events, entropy_bits, exact, bins]
      unevaluatedProperties: false
      patternProperties:
        ^p[0-9]: {$ref: "#/components/schemas/Number", description: A quantile such as p99}
      properties:
        groups: {$ref: "#/components/schemas/Number"}
        events: {$ref: "#/components/schemas/Number"}
        entropy_bits: {type: number}
        exact: {type: boolean}
        bins:
          type: array
          items:
            type: object
            required: [lower, upper, groups]
            additionalProperties: false
            properties:
              lower: {$ref: "#/components/schemas/Number"}
              upper: {$ref: "#/components/schemas/Number"}
              groups: {$ref: "#/components/schemas/Number"}
    ExportRow:
      $ref: "#/components/schemas/Row"
      required: [sketch]
      unevaluatedProperties: false
      properties:
        sketch: {type: string, contentEncoding: base64, description: A serialized HLL_8 sketch}

    Report:
      type: object
      required: [counted, already_counted, skipped_bad, skipped_expired, skipped_future, repeat]
      additionalProperties: false
      properties:
        counted: {$ref: "#/components/schemas/Number"}
        already_counted: {$ref: "#/components/schemas/Number"}
        skipped_bad: {$ref: "#/components/schemas/Number"}
        skipped_expired: {$ref: "#/components/schemas/Number"}
        skipped_future: {$ref: "#/components/schemas/Number"}
        filtered: {$ref: "#/components/schemas/Number", description: With `only`}
        repeat: {type: boolean, description: The body had been counted before}
        absent_dimensions: {type: string, description: Added dimensions that the body lacks}
        absent_fields: {type: string, description: Other fields that no row of JSON has}
        bad_rows:
          type: array
          maxItems: 20
          items:
            type: object
            required: [error]
            additionalProperties: false
            properties:
              error: {type: string}

    Counter:
      type: object
      required:
        [name, key_type, by, window, value_decimals, precision, retain, memory_limit, cells,
         dense_cells, bytes, producers, disk_limit, disk_bytes, segments, rollup, rollup_tz]
      properties:
        name: {type: string}
        key_type: {type: string, enum: [string, int, uuid, ip]}
        by: {type: [string, "null"]}
        window: {type: [string, "null"]}
        value_decimals: {type: [integer, "null"]}
        precision: {type: integer}
        retain: {type: [string, "null"]}
        memory_limit: {type: [integer, "null"]}
        cells: {$ref: "#/components/schemas/Number"}
        dense_cells: {$ref: "#/components/schemas/Number"}
        bytes: {$ref: "#/components/schemas/Number", description: In memory}
        producers: {$ref: "#/components/schemas/Number"}
        disk_limit: {type: [integer, "null"]}
        disk_bytes: {$ref: "#/components/schemas/Number"}
        segments: {$ref: "#/components/schemas/Number"}
        rollup: {type: [string, "null"]}
        rollup_tz: {type: [string, "null"]}
    Tier:
      type: object
      required: [window, from, to, segments, cells, bytes]
      additionalProperties: false
      properties:
        window: {type: string}
        from: {$ref: "#/components/schemas/OpenTime"}
        to: {$ref: "#/components/schemas/OpenTime"}
        segments: {$ref: "#/components/schemas/Number"}
        cells: {$ref: "#/components/schemas/Number"}
        bytes: {$ref: "#/components/schemas/Number"}
    Dimension:
      type: object
      required: [dimension, labels, added]
      additionalProperties: false
      properties:
        dimension: {type: string}
        labels: {$ref: "#/components/schemas/Number"}
        added: {type: boolean}
