# Model-written and model-labelled, before any tuning. Nothing is tuned on this set.
# Each turn names the memories that a listener should be shown.

- name: airline desk
  memories:
    aisle: Prefers an aisle seat near the front
    meal: Orders the kosher meal
    gold: Has gold status in the frequent flyer programme
    bag: Her suitcase was lost in Frankfurt in February and arrived four days late
    passport: Passport expires in August 2027
    redeye: Refuses overnight flights
    cat: Travels with a cat in the cabin
    voucher: Holds a 200 euro voucher from a cancelled flight
    layover: Wants at least two hours for any connection
    home: Home airport is Manchester
    cello: Sometimes buys an extra seat for a cello
    firm: Business trips are billed to her employer's travel account
  turns:
    Is there an aisle seat left?: [aisle]
    Can I use my voucher for this one?: [voucher]
    Please not through Frankfurt, I do not want my suitcase lost again.: [bag]
    The connection in Doha is only fifty minutes.: [layover]
    I am calling from home and the line is bad, can you hear me?: []
    You need six months left on your passport for Thailand.: [passport]
    What food is served on board?: [meal]
    I am bringing the cat and the cello this time.: [cat, cello]
    Sorry I am late, there was a queue at the front desk.: []
    The only option leaves at midnight and lands at six.: [redeye]
    Do I get lounge access with gold status?: [gold]
    Let me read that back to you in order.: []

- name: bank
  memories:
    mortgage: Has a fixed-rate mortgage that ends next April
    fraud: A debit card was replaced in May after fraudulent charges at a petrol station
    paper: Wants paper statements
    risk: Describes herself as a cautious investor and avoids individual shares
    uni: Is saving for her son's university fees
    overdraft: Was refunded an overdraft fee as a goodwill gesture
    abroad: Sends money to her parents in Manila every month
    hear: Is hard of hearing
    bakery: Owns a bakery with six employees
    poa: Her brother holds power of attorney
    app: Could not set up fingerprint login in the mobile app
    retire: Plans to retire at 60
  turns:
    What happens to my mortgage when the fixed rate ends?: [mortgage]
    There are charges on my debit card that I do not recognise.: [fraud]
    You have charged me an overdraft fee again.: [overdraft]
    What is the exchange rate for sending money to Manila?: [abroad]
    It is hard to say, let me find a piece of paper.: []
    I need a loan for a new oven at the bakery.: [bakery]
    Should I invest in some tech shares?: [risk]
    How much will I have in my pension when I stop working?: [retire]
    The app will not let me log in.: [app]
    We had a power cut, so I could not ring earlier.: []
    My son starts university in the autumn.: [uni]
    Could you speak up a little?: [hear]

- name: sales call
  memories:
    budget: Their budget is capped at 80,000 dollars for this fiscal year
    rival: They are also evaluating a competitor called Northwind
    cfo: The CFO signs off on every purchase above 50,000
    soc: Security needs a SOC 2 report before any pilot
    eu: Data must stay in the EU
    crm: They use Salesforce and want a native integration
    burn: A previous vendor's migration overran by nine months, and the team has been wary of long onboarding projects since
    golf: The buyer plays golf
    q3: Wants to go live before the third quarter
    discount: Was offered a 15 percent discount for a three-year term
    seats: Expects to grow from 120 to 300 agents
    legal: Legal objected to the automatic renewal clause
  turns:
    Northwind quoted us quite a bit less.: [rival]
    Does it integrate with Salesforce?: [crm]
    Where is the data hosted, is it in the EU?: [eu]
    Our security team is asking about SOC 2.: [soc]
    How long does onboarding and migration take?: [burn]
    Can everyone see my screen? I will stay on mute while it plays.: []
    Is that discount still on the table?: [discount]
    Honestly that is more than we can afford.: [budget]
    I will have to run it past the CFO.: [cfo]
    Our lawyers sent back the contract with the renewal clause struck out.: [legal]
    I will sign off now, it is a quarter past.: []
    Did you get any golf in at the weekend?: [golf]

- name: tutoring
  memories:
    frac: Struggles with adding fractions that have different denominators
    dys: Has dyslexia
    exam: The chemistry exam is on 14 May
    foot: Is motivated by examples about football
    neg: Keeps dropping the minus sign when expanding brackets
    essay: Wrote an essay on the causes of the First World War and got a B
    visual: Learns best from diagrams
    french: Confuses the French imperfect with the perfect tense
    tired: Loses focus after about 25 minutes
    vet: Wants to become a vet
    calc: Is not allowed a calculator in maths tests
    photo: Has mastered photosynthesis
  turns:
    How do I add these two fractions?: [frac]
    I have to expand the brackets and I got minus six.: [neg]
    How many weeks until the chemistry exam?: [exam]
    Can you draw me a diagram?: [visual]
    That is perfect, the best answer in the world.: []
    When do I use the imperfect in French?: [french]
    The letters keep jumping around when I read.: [dys]
    Can I just use my calculator?: [calc]
    Which subjects do I need to study veterinary medicine?: [vet]
    Let us try a different example for a few minutes.: []
    I have another history essay, on the Second World War.: [essay]
    Today we did photosynthesis and respiration.: [photo]

- name: home services
  memories:
    boiler: The boiler is a 2012 combi that loses pressure every winter
    gate: The gate code is 4417
    dog: There is a nervous German shepherd in the back garden
    baby: A baby naps between one and three, so do not ring the doorbell
    asb: The garage roof contains asbestos
    tenant: The landlord must approve any repair over 150 pounds
    leak: A leak under the kitchen sink was patched in October
    solar: Has twelve solar panels and a battery
    cash: Will not pay in cash
    fuse: The fuse box is in the cellar behind the freezer
    warranty: The washing machine is under warranty until 2028
    street: No parking on the street on market days
  turns:
    The boiler pressure has dropped to zero again.: [boiler]
    I am at the gate, how do I get in?: [gate]
    Water is dripping under the sink.: [leak]
    We would need to drill through the garage roof.: [asb]
    The repair comes to about 400 pounds.: [tenant]
    My phone battery is nearly dead, I will ring you back.: []
    The washing machine will not spin.: [warranty]
    All the lights went out, where is the fuse box?: [fuse]
    Is it safe to go round the back? I can hear barking.: [dog]
    The part is German and it comes in a small box.: []
    Can I park the van on the street?: [street]
    Are the solar panels still generating?: [solar]

- name: shop, in several languages
  memories:
    shoe: Wears size 42 running shoes
    wool: Wool irritates his skin
    locker: Has parcels delivered to the locker at the station
    jacket: "customer: I sent the blue rain jacket back because the zip broke on the second day, and I am still waiting for the refund"
    gift: Buys a gift for his daughter every December
    de: Der Kunde möchte die Rechnung per Post erhalten
    fr: La cliente est allergique au nickel
    es: El pedido anterior llegó con la caja dañada
    zh: 用户喜欢喝绿茶
    ja: 配達は午前中を希望しています
    news: Unsubscribed from the newsletter
    tent: Was comparing lightweight tents for a hiking trip in Norway
  turns:
    Do these running shoes come up small?: [shoe]
    Is this jumper made of wool?: [wool]
    Where is my refund for the jacket?: [jacket]
    Können Sie mir die Rechnung per Post schicken?: [de]
    Est-ce que ce bracelet contient du nickel ?: [fr]
    La caja de mi pedido llegó rota otra vez.: [es]
    你们有绿茶吗？: [zh]
    配達は午前中にできますか: [ja]
    I am running late, what size is the file you sent?: []
    Which tent would you take hiking?: [tent]
    Wie spät ist es, und wo ist der Ausgang?: []
    Can I pick it up somewhere instead of waiting at home?: [locker]
