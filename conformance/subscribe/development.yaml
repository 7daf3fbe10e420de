# Model-written and model-labelled. The scorer's constants and word lists are tuned on this set.
# Each turn names the memories that a listener should be shown.

- name: software support
  memories:
    dark: User prefers dark mode
    seat: User prefers window seats
    plan: The customer is on the Enterprise plan with 250 licences
    sso: Single sign-on through Okta broke after the March certificate rotation
    invoice: Invoices must be sent to the accounts payable address, never to the admin
    export: Asked for CSV export of audit logs last quarter and was told it is on the roadmap
    phone: Does not want to be contacted by phone
    zone: Works in the Singapore time zone
    renew: Contract renews on 1 September
    slow: Reported that dashboards load slowly when more than 40 widgets are pinned
  turns:
    The customer asked about dark mode preferences.: [dark]
    Hi, thanks for waiting, let me just pull up your account in another window.: []
    Nobody can log in through Okta this morning, is it the certificate again?: [sso]
    We never got the invoice, where did you send it?: [invoice]
    Any news on exporting the audit logs?: [export]
    I would prefer to keep this short, I have a meeting in a minute.: []
    When is our contract up for renewal? We may need more licences.: [renew, plan]
    The dashboard is really slow today.: [slow]
    Could somebody ring me back this afternoon?: [phone]
    It is getting dark here already and I am out of time.: []

- name: restaurant bookings
  memories:
    nuts: Allergic to peanuts
    veg: Her husband is vegetarian
    table: Always asks for the corner table on the terrace
    wine: Loved the 2016 Barolo and ordered a second bottle
    anniv: Wedding anniversary is on 12 June
    chair: Her mother uses a wheelchair, so the party needs step-free access
    noise: Complained about loud music during a business dinner in January
    park: Usually needs valet parking
    coriander: Hates coriander
    card: Pays with the company card
  turns:
    Does the satay sauce have peanuts in it?: [nuts]
    It is our anniversary, so something special please.: [anniv]
    Can we sit out on the terrace, the same table as before?: [table]
    Do you still have that Barolo?: [wine]
    My mother is coming too, is there wheelchair access at the side door?: [chair]
    We are just around the corner, we will be there in five minutes.: []
    What do you have without meat?: [veg]
    Where can I park?: [park]
    I would like to order a birthday card and a bottle of water.: []
    Will the music be loud on Friday?: [noise]

- name: clinic
  memories:
    pen: Patient is allergic to penicillin
    met: Takes metformin 500 mg twice a day for type 2 diabetes
    knee: Had surgery on the left knee in 2021 and still gets swelling after long walks
    needle: Faints at the sight of needles
    smoke: Stopped smoking three years ago
    morning: Prefers morning appointments
    father: Father had a heart attack at 55
    sleep: Sleeps badly since starting night shifts at the warehouse
    pharm: Collects prescriptions from the pharmacy on Mill Road
    bp: Blood pressure was 150 over 95 at the last visit
  turns:
    I am going to prescribe penicillin for the infection.: [pen]
    Are you still taking the metformin?: [met]
    My knee has been swelling up again.: [knee]
    Good morning, take a seat, the doctor just left.: []
    We will need to draw some blood, it is only a small needle.: [needle]
    Let me check your blood pressure.: [bp]
    Any family history of cardiac problems?: [father]
    I cannot sleep with these night shifts.: [sleep]
    There is a lot of pressure at work, and the road was blocked on my way here.: []
    Can we book the next appointment and send the prescription to my pharmacy?: [morning, pharm]

- name: engineering assistant
  memories:
    pg: The billing service runs on PostgreSQL 14 with two read replicas
    friday: Never deploy on Fridays
    flaky: The checkout integration test is flaky because it depends on the system clock
    tabs: Prefers tabs to spaces
    redis: "On 3 May the Redis cluster ran out of memory because session keys had no expiry, and the fix was a 24 hour TTL on every key"
    review: Pull requests need two reviews before merging
    k8s: Is learning Kubernetes
    rate: The payments API is rate limited to 100 requests per second
    py: Python scripts are formatted with black
    oncall: Is on call every second weekend
  turns:
    Let us deploy this on Friday afternoon.: [friday]
    Why did the checkout test fail again?: [flaky]
    Redis memory is climbing, are the session keys expiring?: [redis]
    I have too many tabs open, give me a second.: []
    Can I merge this pull request now?: [review]
    We keep getting 429s from the payments API.: [rate]
    How do I write a Kubernetes manifest?: [k8s]
    Read the error first, the system says the disk is out of space.: []
    Which Postgres version is billing on?: [pg]
    Write me a Python script that renames these files.: [py]

- name: personal assistant
  memories:
    dog: Has a beagle named Biscuit
    run: Is training for the Berlin marathon in September
    sister: Her sister lives in Lisbon and is expecting a baby in spring
    coffee: Drinks oat milk flat whites
    fly: Is afraid of flying
    rent: Rent is due on the first of each month
    piano: Takes piano lessons on Tuesday evenings
    book: Is reading a biography of Marie Curie for the book club
    car: The car's insurance expires in November
    es: Prefiere reuniones por la tarde
  turns:
    Biscuit needs to go to the vet.: [dog]
    Plan my long runs until the marathon.: [run]
    I want to fly to Lisbon to see my sister.: [sister, fly]
    Book a table for Tuesday evening.: [piano]
    Add milk and white bread to the shopping list.: []
    Did I pay the rent?: [rent]
    Get me quotes for car insurance.: [car]
    What is the weather like in September?: []
    Order my usual coffee.: [coffee]
    Pon las reuniones de mañana por la tarde.: [es]
