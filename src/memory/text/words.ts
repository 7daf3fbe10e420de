// Word lists for the tokeniser.

const list = (words: string): string[] => words.trim().split(/\s+/);

/** Words that carry grammar rather than a subject. In other languages, term weights do this work. */
export const FUNCTION_WORDS: ReadonlySet<string> = new Set(
  list(`
    a an the this that these those some any each every all both either neither no not nor other another such own same
    i me my mine myself we us our ours ourselves you your yours yourself yourselves he him his himself she her hers
    herself it its itself they them their theirs themselves something anything
    what which who whom whose when where why how whether
    am is are was were be been being have has had having do does did doing done would shall should can cannot could
    will might must
    about above after against along among around as at before below between by down during for from in into of off on
    onto out over since through to toward towards under until up upon with within without
    and but or if so than then because while though although also too very just only there here again ever yet
    more most much many please
    的 了 是 在 我 你 他 她 它 们 吗 呢 吧 和 对 有 我的 你的 我们 什么 哪 哪里 哪个 谁 怎么 这 那
    私 何 です ます から まで した して
  `),
);

/** English forms that no stemmer reaches, each after its plain form. Those with a second meaning are left out. */
export const PLAIN_FORMS: ReadonlyMap<string, string> = new Map(
  list(`
    become:became begin:began:begun break:broke:broken bring:brought build:built buy:bought catch:caught
    choose:chose:chosen come:came draw:drew:drawn drink:drank:drunk drive:drove:driven eat:ate:eaten feed:fed feel:felt
    fight:fought find:found fly:flew:flown forget:forgot:forgotten get:got:gotten give:gave:given go:went:gone:goes
    grow:grew:grown hear:heard hide:hid:hidden hold:held keep:kept know:knew:known lead:led learn:learnt lend:lent
    lose:lost make:made mean:meant meet:met pay:paid ride:rode:ridden run:ran say:said see:saw:seen seek:sought
    sell:sold send:sent sing:sang:sung sit:sat sleep:slept speak:spoke:spoken spend:spent stand:stood
    steal:stole:stolen swim:swam take:took:taken teach:taught tell:told think:thought throw:threw:thrown
    understand:understood wake:woke:woken wear:wore:worn win:won write:wrote:written
    child:children foot:feet man:men mouse:mice person:people tooth:teeth wife:wives woman:women
  `).flatMap((group) => {
    const [plain = "", ...forms] = group.split(":");
    return forms.map((form) => [form, plain] as const);
  }),
);
